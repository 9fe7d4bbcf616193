package ucp

import (
	"fmt"

	"github.com/weft/weft/am"
	"github.com/weft/weft/internal/wire"
)

// protocolHandlers serve an endpoint that has not ended.
var protocolHandlers am.Table[*Endpoint]

func init() {
	protocolHandlers.Set(wire.IDEager, (*Endpoint).onEager)
	protocolHandlers.Set(wire.IDStream, (*Endpoint).onStream)
	protocolHandlers.Set(wire.IDOffer, (*Endpoint).onOffer)
	protocolHandlers.Set(wire.IDPiece, func(e *Endpoint, header uint64, data []byte) error { return e.onPiece(e.lane, header, data) })
	protocolHandlers.Set(wire.IDAbort, (*Endpoint).onAbort)
	protocolHandlers.Set(wire.IDPull, (*Endpoint).onPull)
	protocolHandlers.Set(wire.IDStop, (*Endpoint).onStop)
	protocolHandlers.Set(wire.IDActiveEager, (*Endpoint).onActiveEager)
	protocolHandlers.Set(wire.IDActiveStream, func(e *Endpoint, word uint64, data []byte) error { return e.onActiveTransfer(word, data, false) })
	protocolHandlers.Set(wire.IDActiveOffer, func(e *Endpoint, word uint64, data []byte) error { return e.onActiveTransfer(word, data, true) })
	protocolHandlers.Set(wire.IDHeader, (*Endpoint).onHeader)
	protocolHandlers.Set(wire.IDNotice, (*Endpoint).onNotice)
	protocolHandlers.Set(wire.IDCredit, func(e *Endpoint, n uint64, _ []byte) error { return e.onCredit(&e.tagged, n) })
	protocolHandlers.Set(wire.IDActiveCredit, func(e *Endpoint, n uint64, _ []byte) error { return e.onCredit(&e.active, n) })
	protocolHandlers.Set(wire.IDNoticeCredit, func(e *Endpoint, n uint64, _ []byte) error { return e.onCredit(&e.notices, n) })
	protocolHandlers.Set(wire.IDFlush, (*Endpoint).onFlush)
	protocolHandlers.Set(wire.IDFlushAck, (*Endpoint).onFlushAck)
}

// dispatch handles a message. An error means that the peer broke the protocol.
func (e *Endpoint) dispatch(id am.ID, header uint64, data []byte) error {
	switch {
	case id == wire.IDClose:
		return e.onClose(header)
	case id == wire.IDCloseAck:
		return e.onCloseAck()
	case e.peerClosed:
		return fmt.Errorf("message %d came after the peer's close", id)
	case e.err != nil:
		return nil // it crossed our close
	}
	return protocolHandlers.Dispatch(e, id, header, data)
}
