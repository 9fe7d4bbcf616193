package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBudgetAbsorbsOverruns(t *testing.T) {
	var start time.Time
	b := budget{end: start.Add(12 * time.Second), shares: 3}
	assert.Equal(t, 3*time.Second, b.take(start))
	assert.Equal(t, 750*time.Millisecond, b.take(start.Add(10*time.Second)))
	assert.Zero(t, b.take(start.Add(time.Minute)))
}
