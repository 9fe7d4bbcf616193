package ucp

import (
	"fmt"

	"github.com/weft/weft/internal/list"
	"github.com/weft/weft/internal/wire"
	"github.com/weft/weft/uct"
)

const (
	// turnBytes is how much a lane sends before other work has its turn.
	turnBytes = 256 << 10
	// Transfers of up to briefBytes take turns with the longer ones.
	briefBytes = 1 << 20
)

// transfers are an endpoint's outgoing messages that travel in pieces.
type transfers struct {
	outgoing   map[uint32]*request // from the envelope on
	nextNumber uint32
	flowing    [2]list.List[request] // the brief and the long, each oldest first
	turn       int

	// Whatever goes through the ops table escapes, so it lives here.
	envelope [wire.TransferSize]byte
	iov      [1]uct.Buffer
}

type stage uint8

const (
	stageWaiting stage = iota // its envelope has not gone
	stageOffered              // the receiver has yet to pull
	stageFlowing
)

// outbound is the part of a request that a send uses.
type outbound struct {
	tag      Tag
	protocol protocol
	stage    stage
	number   uint32
	piece    int            // bytes in each
	offset   int            // of the next one
	loans    uct.Completion // pieces that the transport holds
}

// announce sends a transfer's envelope.
func (e *Endpoint) announce(r *request) error {
	for e.outgoing[e.nextNumber] != nil { // the numbers have wrapped round
		e.nextNumber++
	}
	wire.Transfer{Number: e.nextNumber, Size: len(r.buf)}.Put(&e.envelope)
	id := wire.IDStream
	if r.protocol.rendezvous {
		id = wire.IDOffer
	}
	if err := e.lane.send(id, uint64(r.tag), e.envelope[:]); err != nil {
		return err
	}
	if e.outgoing == nil {
		e.outgoing = make(map[uint32]*request)
	}
	r.number, r.stage, r.offset = e.nextNumber, stageOffered, 0
	e.outgoing[r.number] = r
	e.nextNumber++
	if r.moveTo(nil); !r.protocol.rendezvous {
		e.startFlow(r)
	}
	return nil
}

func (e *Endpoint) startFlow(r *request) {
	r.stage, r.piece = stageFlowing, e.protocols.pieceSize(r.protocol, len(r.buf))
	if len(r.buf) <= briefBytes {
		r.moveTo(&e.flowing[0])
	} else {
		r.moveTo(&e.flowing[1])
	}
}

// A transfer that a Pull or Stop names may have been cancelled meanwhile.

func (e *Endpoint) onPull(number uint64, _ []byte) error {
	if r := e.outgoing[uint32(number)]; r != nil {
		if r.stage != stageOffered {
			return fmt.Errorf("the peer pulled transfer %d, which is under way", number)
		}
		e.startFlow(r)
		e.lane.schedule()
	}
	return nil
}

func (e *Endpoint) onStop(number uint64, _ []byte) error {
	if r := e.outgoing[uint32(number)]; r != nil && e.takeBack(r) {
		e.finishSend(r, nil)
	}
	return nil
}

func (e *Endpoint) sendPieces() error {
	for budget := turnBytes; e.flowing[0].Len()+e.flowing[1].Len() > 0; {
		if budget <= 0 {
			e.lane.schedule()
			break
		}
		if e.flowing[e.turn].Len() == 0 {
			e.turn ^= 1
		}
		r := e.flowing[e.turn].Front()
		piece := r.buf[r.offset:min(r.offset+r.piece, len(r.buf))]
		if err := e.sendPiece(r, piece); err != nil {
			return err
		}
		e.turn ^= 1
		budget -= len(piece)
		if r.offset += len(piece); r.offset == len(r.buf) {
			if r.moveTo(nil); r.loans.Count == 0 {
				e.finishSend(r, nil)
			}
		}
	}
	return nil
}

func (e *Endpoint) sendPiece(r *request, piece []byte) error {
	header := wire.PieceHeader(r.number, r.offset)
	if r.protocol.layout == layoutCopy {
		return e.lane.send(wire.IDPiece, header, piece)
	}
	if r.loans.Func == nil {
		r.loans.Func = r.repaid // once in the life of a pooled request
	}
	e.iov[0].Data = piece
	err := e.lane.ops.AMZcopy(wire.IDPiece, header, e.iov[:], &r.loans)
	e.iov[0].Data = nil
	if err == uct.ErrInProgress {
		r.loans.Count++
		e.worker.engine.Stir()
	} else if err != nil {
		return err
	}
	e.worker.sent++
	return nil
}

// repaid runs when the transport holds no more of r's buffer. An error is followed
// by the lane's failure, which finishes r.
func (r *request) repaid(err error) {
	if err == nil && r.offset == len(r.buf) {
		r.endpoint.finishSend(r, nil)
	}
}

// takeBack makes the transport let go of r's buffer. It returns false if that
// has completed r, because only its last piece was out.
func (e *Endpoint) takeBack(r *request) bool {
	if r.loans.Count > 0 {
		e.lane.ops.Reclaim(&r.loans)
	}
	return r.inOrder.Linked()
}
