// Package memfd makes and maps shared memory that no process can make fault: it
// is ordinary memory, and sealed against shrinking. It exists on Linux only.
package memfd
