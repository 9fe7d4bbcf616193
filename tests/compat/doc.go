// Package compat runs today's build against those of the releases in releases.txt, which it
// takes from the repository's history.
package compat
