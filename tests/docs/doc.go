// Package docs holds the README and the pages of docs/ to the code. It has only tests.
//
// A Go block that begins with "package main" is built and run. Any other must parse, and quote one
// function of this repository: the same lines in the same order. It may leave lines out, such as
// error checks, and have its own indentation and comments.
//
// Every relative link must lead to a file, and its anchor to a heading there. The page of settings
// must name every variable and field.
package docs
