// Package limit checks a send against a transport's limits, so that all built-in
// transports refuse in the same words.
package limit

import (
	"fmt"

	"github.com/weft/weft/uct"
)

// Size returns an error that matches uct.ErrTooLarge if size is over most.
func Size(transport string, size, most int) error {
	if size <= most {
		return nil
	}
	return exceeded(transport, size, most, "bytes")
}

// Pieces is Size for the length of a vector.
func Pieces(transport string, pieces, most int) error {
	if pieces <= most {
		return nil
	}
	return exceeded(transport, pieces, most, "pieces")
}

// Iov returns the bytes in iov, after checking them and the number of pieces.
func Iov(transport string, iov [][]byte, mostPieces, mostBytes int) (int, error) {
	if err := Pieces(transport, len(iov), mostPieces); err != nil {
		return 0, err
	}
	size := 0
	for _, piece := range iov {
		size += len(piece)
	}
	return size, Size(transport, size, mostBytes)
}

// Buffers is Iov for a zero-copy vector.
func Buffers(transport string, iov []uct.Buffer, mostPieces, mostBytes int) (int, error) {
	if err := Pieces(transport, len(iov), mostPieces); err != nil {
		return 0, err
	}
	size := 0
	for _, piece := range iov {
		size += len(piece.Data)
	}
	return size, Size(transport, size, mostBytes)
}

func exceeded(transport string, n, most int, unit string) error {
	return fmt.Errorf("%s: operation on %d %s, where %d are allowed: %w", transport, n, unit, most, uct.ErrTooLarge)
}
