package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func infoCommand() *cobra.Command {
	return &cobra.Command{Use: "info", Hidden: true, RunE: func(*cobra.Command, []string) error { return errors.ErrUnsupported }}
}
