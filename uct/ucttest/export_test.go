package ucttest

// ArgsToReach lets a test that uses Suite serve as its own peer.
var ArgsToReach = argsToReach
