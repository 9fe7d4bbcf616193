// Package epoll is a level-triggered set of descriptors that is looked at, never
// waited on. It exists on Linux only.
package epoll
