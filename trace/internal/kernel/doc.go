// Package kernel asks the running Linux whether this process may trace, and where
// its types keep what the probes read. It is empty on other systems.
package kernel
