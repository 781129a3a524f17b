package gate

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"
)

// minBodyRate is the rate, in bytes a second, below which a body falls behind and in the end times out.
const minBodyRate = 1 << 10

// requestBody counts the bytes of a body, and fails a read if the guest sends too slowly. A transport may read it from
// another goroutine.
type requestBody struct {
	exchange *Exchange
	size     atomic.Int64
	ended    atomic.Bool
	stalled  atomic.Bool
	lag      time.Duration // time spent waiting that data has not made up for
}

func (b *requestBody) Read(p []byte) (int, error) {
	x := b.exchange
	if b.ended.Load() || x.Request.ContentLength == 0 {
		return 0, io.EOF
	}
	// At the body's end net/http clears the deadline, so a long answer is not cut short.
	start := time.Now()
	if err := x.conn.SetReadDeadline(start.Add(x.readTimeout - b.lag)); err != nil {
		return 0, err
	}
	n, err := x.Request.Body.Read(p)
	b.lag = max(0, b.lag+time.Since(start)-time.Duration(n)*time.Second/minBodyRate)
	b.stalled.Store(errors.Is(err, os.ErrDeadlineExceeded))
	b.size.Add(int64(n))
	b.ended.Store(errors.Is(err, io.EOF))
	return n, err
}
