package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func traceCommand() *cobra.Command {
	return &cobra.Command{Use: "trace", Hidden: true, RunE: func(*cobra.Command, []string) error { return errors.ErrUnsupported }}
}
