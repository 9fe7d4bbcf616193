package setting

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Auto is the value of a number that is left to discovery.
const Auto = -1

// word is text without what does not count: case, and spaces around it.
func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func isAuto(text string) bool { return word(text) == "" || word(text) == "auto" }

// optional gives the zero value for an empty text.
func optional[T any](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (value T, err error) {
		if text != "" {
			value, err = parse(text)
		}
		return value, err
	}
}

// number declares a variable that also takes "auto", for its default.
func number(s Setting, least, most, otherwise int) *Variable[int] {
	s.Default = cmp.Or(s.Default, strconv.Itoa(otherwise))
	return declare(s, func(text string) (int, error) {
		if isAuto(text) {
			return otherwise, nil
		}
		n, err := strconv.Atoi(word(text))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf(`want a number from %d to %d, or "auto"`, least, most)
		}
		return n, nil
	})
}

// ParseWhole reads a number that is not negative.
func ParseWhole(text string) (int, error) {
	n, err := strconv.Atoi(word(text))
	if err != nil || n < 0 {
		return 0, errors.New("want a whole number")
	}
	return n, nil
}

func parseMTU(text string) (int, error) {
	if isAuto(text) {
		return Auto, nil
	}
	n, err := ParseWhole(text)
	if err != nil || n < 256 || n > 4096 || bits.OnesCount(uint(n)) != 1 {
		return 0, errors.New(`want 256, 512, 1024, 2048, 4096 or "auto"`)
	}
	return n, nil
}

// parseThreshold gives zero if the cost model is to decide.
func parseThreshold(text string) (int, error) {
	if isAuto(text) {
		return 0, nil
	}
	size, err := ParseSize(text)
	return max(size, 1), err // to UCX's users, 0 means always
}

func parseLogger(text string) (*zap.Logger, error) {
	if word(text) == "" {
		return zap.NewNop(), nil
	}
	level, err := zapcore.ParseLevel(word(text))
	if err != nil {
		return nil, errors.New("want debug, info, warn or error")
	}
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)).Named("weft"), nil
}

// parseDirectory gives the absolute name of one that exists, or none.
func parseDirectory(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	info, err := os.Stat(text)
	if err != nil {
		return "", err
	} else if !info.IsDir() {
		return "", syscall.ENOTDIR
	}
	return filepath.Abs(text)
}

// SingleCopy says when a process reads its peers' memory.
type SingleCopy uint8

// The values of ShmSingleCopy.
const (
	WhenFaster SingleCopy = iota
	Never
	Always
)

func parseSingleCopy(text string) (SingleCopy, error) {
	switch {
	case isAuto(text):
		return WhenFaster, nil
	case word(text) == "never":
		return Never, nil
	case word(text) == "always":
		return Always, nil
	}
	return 0, errors.New(`want "auto", "never" or "always"`)
}
