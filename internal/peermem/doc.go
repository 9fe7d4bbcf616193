// Package peermem reads another process's memory with process_vm_readv, and finds out whether
// this system allows that. It needs Linux.
package peermem
