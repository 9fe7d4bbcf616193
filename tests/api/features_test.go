package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func featuresOf(t *testing.T, source string) []string {
	set := token.NewFileSet()
	file, err := parser.ParseFile(set, "p.go", "package p;"+source, 0)
	require.NoError(t, err)
	pkg, err := new(types.Config).Check("p", set, []*ast.File{file}, nil)
	require.NoError(t, err)
	return features(pkg)
}

func TestChangesThatBreakProgramsLoseALine(t *testing.T) {
	for _, change := range [][2]string{
		{`func F() {}`, `func f() {}`},
		{`func F(int) {}`, `func F(int, ...int) {}`},
		{`func F([]int) {}`, `func F(...int) {}`},
		{`func F() (int, error) { panic(0) }`, `func F() (int64, error) { panic(0) }`},
		{`func F[T any](T) {}`, `func F[T comparable](T) {}`},
		{`const C = 1`, `const C = 2`},
		{`const C = 1`, `const C int = 1`},
		{`const C = 1`, `var C = 1`},
		{`type T uint8`, `type T uint16`},
		{`type T = int`, `type T int`},
		{`type T struct{ A, B int }`, `type T struct{ A int }`},
		{`type T struct{ A int }`, `type T struct{ A int; b []int }`},
		{`type T struct{ F func(int) }`, `type T struct{ F func(int) error }`},
		{`type T struct{ *u }; type u struct{ A int }`, `type T struct{ *u }; type u struct{ a int }`},
		{`type T struct{ u }; type u int; func (u) M() {}`, `type T struct{ u }; type u int`},
		{`type T int; func (T) M() {}`, `type T int; func (*T) M() {}`},
		{`type I interface{ M() }`, `type I interface{ M(); N() }`},
	} {
		broken, _ := compare(featuresOf(t, change[0]), featuresOf(t, change[1]))
		assert.NotEmpty(t, broken, change)
	}
}

func TestOtherChangesLoseNone(t *testing.T) {
	for _, change := range [][2]string{
		{`func F(a int, f func(x int)) (err error) { return }`, `func F(b int, f func(y int)) error { return nil }; func G() {}`},
		{`type T struct{ A, b int }`, `type T struct{ A, C int }; func (T) M() {}`},
		{`type T int; func (*T) M() {}`, `type T int; func (T) M() {}`},
		{`type T struct{ a []int }`, `type T struct{}`},
		{`func F() {}; func f() {}; type t struct{ A int }`, `func F() {}`},
	} {
		before := featuresOf(t, change[0])
		broken, _ := compare(before, featuresOf(t, change[1]))
		assert.NotEmpty(t, before)
		assert.Empty(t, broken, change)
	}
}
