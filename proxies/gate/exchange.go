package gate

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"sbx/proxies/store"
)

// Exchange is one request and the writer of its answer. It fills in the status, sizes and duration of Line.
type Exchange struct {
	http.ResponseWriter
	Request *http.Request
	Line    store.LogLine

	conn     *conn
	patience time.Duration
	body     requestBody
	logged   bool
}

func newExchange(w http.ResponseWriter, r *http.Request, c *conn, patience time.Duration) *Exchange {
	x := &Exchange{ResponseWriter: w, Request: r, Line: c.newLine(), conn: c, patience: patience}
	x.Line.Method, x.Line.Decision = r.Method, store.Allowed
	x.Line.Target, x.Line.Path = describeTarget(r)
	x.body.exchange = x
	return x
}

// describeTarget leaves out the query and any user name, which may hold secrets.
func describeTarget(r *http.Request) (target, path string) {
	switch {
	case r.URL.Host == "":
		return r.URL.EscapedPath(), ""
	case r.URL.Scheme == "http" && r.URL.Port() == "":
		return r.URL.Host + ":80", r.URL.EscapedPath()
	default:
		return r.URL.Host, r.URL.EscapedPath()
	}
}

// Body gives the request's body. A read of it fails when the guest stalls.
func (x *Exchange) Body() io.Reader { return &x.body }

// Stalled gives the refusal for a body that stopped coming, or nil.
func (x *Exchange) Stalled() *Refusal {
	if !x.body.stalled.Load() {
		return nil
	}
	return Refuse(http.StatusRequestTimeout, "the request's body did not arrive in time")
}

// Patience is how long a guest may keep the proxy waiting.
func (x *Exchange) Patience() time.Duration { return x.patience }

// WriteHeader notes the status.
func (x *Exchange) WriteHeader(status int) {
	x.Line.Status = status
	x.ResponseWriter.WriteHeader(status)
}

func (x *Exchange) Write(p []byte) (int, error) {
	n, err := x.ResponseWriter.Write(p)
	x.Line.ResponseBytes += int64(n)
	return n, err
}

// Unwrap lets http.ResponseController flush and hijack.
func (x *Exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

// Tunnel takes the connection over. The reader holds what the guest has sent ahead; done must be called at the end.
func (x *Exchange) Tunnel() (tcp *net.TCPConn, ahead *bufio.Reader, done func(), err error) {
	tcp, isPlain := x.conn.Stream.(*net.TCPConn)
	if !isPlain {
		return nil, nil, nil, http.ErrNotSupported
	}
	_, buffered, err := http.NewResponseController(x).Hijack()
	if err != nil {
		return nil, nil, nil, err
	}
	return tcp, buffered.Reader, func() { _ = x.conn.Close() }, nil
}

// Log writes Line now. If a session does not call it, the line is written when Serve returns.
func (x *Exchange) Log() error {
	x.logged = true
	x.Line.RequestBytes = x.body.size.Load()
	x.Line.Milliseconds = time.Since(x.Line.Time).Milliseconds()
	return x.conn.run.log.record(x.Line)
}

// LogRefusal writes a line for a refusal.
func (x *Exchange) LogRefusal(refusal *Refusal) {
	x.Line.Status, x.Line.Decision, x.Line.Reason = refusal.Status, refusal.Decision(), refusal.Reason
	_ = x.Log() // it is refused either way
}

// reply sends a whole answer of the proxy's own, and ends the connection.
func (x *Exchange) reply(status int, body []byte) {
	x.Header().Set("Connection", "close")
	x.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.ResponseWriter.WriteHeader(status)
	_, err := x.ResponseWriter.Write(body)
	if errors.Join(err, http.NewResponseController(x).Flush()) == nil && x.Request.ContentLength != 0 && !x.body.ended.Load() {
		// Closing on unread data resets the connection, and a client that is still sending would lose the answer.
		const linger = 2 * time.Second
		if x.conn.SetReadDeadline(time.Now().Add(linger)) == nil {
			_, _ = io.Copy(io.Discard, x.Request.Body)
		}
	}
}

// minBodyRate, in bytes a second, is the pace below which a body uses up the patience it is given.
const minBodyRate = 1 << 10

// requestBody counts, and holds the guest to a pace. A transport may read it from another goroutine.
type requestBody struct {
	exchange *Exchange
	size     atomic.Int64
	ended    atomic.Bool
	stalled  atomic.Bool
	behind   time.Duration // time spent waiting that data has not made up for
}

func (b *requestBody) Read(p []byte) (int, error) {
	x := b.exchange
	if b.ended.Load() || x.Request.ContentLength == 0 {
		return 0, io.EOF
	}
	// At the body's end net/http clears the deadline, so a long answer is not cut short.
	start := time.Now()
	if err := x.conn.SetReadDeadline(start.Add(x.patience - b.behind)); err != nil {
		return 0, err
	}
	n, err := x.Request.Body.Read(p)
	b.behind = max(0, b.behind+time.Since(start)-time.Duration(n)*time.Second/minBodyRate)
	b.stalled.Store(errors.Is(err, os.ErrDeadlineExceeded))
	b.size.Add(int64(n))
	b.ended.Store(errors.Is(err, io.EOF))
	return n, err
}
