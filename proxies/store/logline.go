package store

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/netip"
	"os"
	"time"
)

// Decision is what a proxy made of a request.
type Decision string

// The decisions. A request that was allowed may still have failed: see its status.
const (
	Allowed Decision = "allowed"
	Denied  Decision = "denied"
	Health  Decision = "health"
)

// StatusOverloaded is Anthropic's own status for a model that has no room.
const StatusOverloaded = 529

// LogFormat is the version that each line states.
const LogFormat = 1

// LogLine records one request. Its text is printable ASCII, and it holds no header, query or body.
type LogLine struct {
	Format   int        `json:"format"`
	Time     time.Time  `json:"time"` // when the request began
	Run      string     `json:"run"`
	Client   netip.Addr `json:"client"`
	Method   string     `json:"method"`
	Target   string     `json:"target"` // host:port at the egress proxy, the path at the credential proxy
	Status   int        `json:"status"`
	Decision Decision   `json:"decision"`
	Reason   string     `json:"reason,omitempty"`

	Path          string     `json:"path,omitempty"`    // of plain HTTP at the egress proxy
	Upstream      netip.Addr `json:"upstream,omitzero"` // the address that a tunnel went to
	RequestBytes  int64      `json:"request_bytes"`
	ResponseBytes int64      `json:"response_bytes"`
	Milliseconds  int64      `json:"duration_ms"`
	UnknownFields []string   `json:"unknown_fields,omitempty"` // names of top-level fields that sbx does not know
	ForeignKey    bool       `json:"foreign_key,omitempty"`    // the guest sent a key that is not its run's token

	Model        string   `json:"model,omitempty"`         // that a call is for, as the guest spelled it
	OtherModels  []string `json:"other_models,omitempty"`  // that it names as well, such as fallbacks
	CountsTokens bool     `json:"counts_tokens,omitempty"` // the call only counts tokens, so no model works on it
}

// maxLine is far above what a proxy writes.
const maxLine = 64 << 10

// ReadLog reads a proxy log. A last line that is not finished, as a crash or a live writer leaves it, is left out.
func ReadLog(path string) ([]LogLine, error) { return ReadLogEnd(path, math.MaxInt64) }

// ReadLogEnd reads the lines that lie whole in the last size bytes of a log.
func ReadLogEnd(path string, size int64) ([]LogLine, error) {
	file, length, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Reading starts one byte early, so that a line which starts exactly at the cut is recognised by the newline before
	// it.
	start := max(0, length-size-1)
	reader := bufio.NewReaderSize(io.NewSectionReader(file, start, length-start), maxLine)
	if length > size {
		_, _ = reader.ReadSlice('\n') // an error that lasts is met again below
	}
	var lines []LogLine
	for {
		text, err := reader.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return lines, nil
		}
		var line LogLine
		if err == nil {
			err = json.Unmarshal(text, &line)
		}
		if err == nil && line.Format != LogFormat {
			err = fmt.Errorf("it has format %d, and this sbx reads format %d", line.Format, LogFormat)
		}
		if err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, len(lines)+1, err)
		}
		lines = append(lines, line)
	}
}
