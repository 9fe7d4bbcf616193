// Package ucp sends messages between processes and reaches into their memory, over
// whichever transport is best for the peer and the size.
//
// Make one [Worker], then [Worker.Listen] and [Worker.Dial] as with package net.
// Each connection is an [Endpoint], which sends tagged and active messages, and
// attaches the peer's regions as a [Remote] for puts, gets and atomics.
//
// A message has a [Tag], and goes to a receive that matches it; or it is active, and goes
// to the [Handler] of its id. A listener is reached at a host:port or by its ticket, a line
// of text from [Listener.Ticket]. [Endpoint.Plan] says which transports were chosen.
//
// Five rules hold everywhere:
//
//  1. Every method is safe from any goroutine, and nobody has to poll: started
//     operations, remote memory access, handlers and failure detection go on by
//     themselves, within milliseconds as scheduling allows.
//  2. X(ctx, ...) means StartX(...).Wait(ctx), except that X starts nothing if
//     ctx has already ended. StartX never blocks.
//  3. When a blocking call returns, for whatever reason, its buffers are the
//     caller's again: neither the library nor a peer changes them afterwards
//     (unless they lie in a writable Region), and no peer's operation succeeds
//     with bytes written afterwards. A failed receive's buffer is unspecified.
//  4. A context that ends ends the call promptly with an error that matches
//     ctx.Err(), whatever the peer is doing, and never closes a healthy endpoint.
//     If completion races it, completion wins. A cancelled send arrives whole,
//     fails its receive with [ErrAborted], or never arrives. A cancelled receive
//     consumes a message only if it had matched. A cancelled put or atomic may
//     still take effect, a put in part, until a later Flush returns nil.
//  5. Nothing that a peer sends, writes or omits makes this process panic, exceed
//     its memory limits or ignore a context.
package ucp
