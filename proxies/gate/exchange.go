package gate

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"sbx/proxies/store"
)

// Exchange is one request and the writer of its answer. It fills in the status, sizes and duration of Line.
type Exchange struct {
	http.ResponseWriter
	Request *http.Request
	Line    store.LogLine

	conn        *conn
	readTimeout time.Duration
	body        requestBody
	logged      bool
}

func newExchange(w http.ResponseWriter, r *http.Request, c *conn, readTimeout time.Duration) *Exchange {
	x := &Exchange{ResponseWriter: w, Request: r, Line: c.newLine(), conn: c, readTimeout: readTimeout}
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

// ReadTimeout is how long the proxy waits for data that the guest owes it.
func (x *Exchange) ReadTimeout() time.Duration { return x.readTimeout }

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

// Tunnel hijacks the connection, and fails if it is not plain TCP. The reader holds what the guest has already sent.
// The caller must call done at the end.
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
	_, writeErr := x.ResponseWriter.Write(body)
	flushErr := http.NewResponseController(x).Flush()
	if writeErr != nil || flushErr != nil || x.Request.ContentLength == 0 || x.body.ended.Load() {
		return
	}
	// Closing on unread data resets the connection, and a client that is still sending would lose the answer.
	const linger = 2 * time.Second
	if err := x.conn.SetReadDeadline(time.Now().Add(linger)); err == nil {
		_, _ = io.Copy(io.Discard, x.Request.Body)
	}
}
