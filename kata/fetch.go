package kata

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
)

// maxAttempts limits consecutive failures. Any byte received resets the count.
const maxAttempts = 5

// fetcher opens an archive by path or URL.
type fetcher struct {
	client   *http.Client
	progress io.Writer
	backoff  time.Duration // before the first retry; it doubles
	stall    time.Duration // how long a connection may be silent before it counts as lost
}

// newFetcher uses the default client, which follows HTTPS_PROXY and NO_PROXY.
func newFetcher(progress io.Writer) fetcher {
	return fetcher{http.DefaultClient, progress, time.Second, time.Minute}
}

func (f fetcher) open(ctx context.Context, source string) (io.ReadCloser, error) {
	_, _ = fmt.Fprintf(f.progress, "  fetch   %s\n", source)
	if strings.HasPrefix(source, "https://") {
		d := &download{fetcher: f, ctx: ctx, url: source}
		if err := d.reconnect(nil); err != nil {
			return nil, fmt.Errorf("download %s: %w\nSet HTTPS_PROXY if this host needs a proxy, or copy the archive here and set kata.source to its path", source, err)
		}
		return withProgressBar(d, d.size, f.progress), nil
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, fmt.Errorf("kata.source: %w", err)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	context.AfterFunc(ctx, func() { _ = file.Close() })
	return withProgressBar(file, info.Size(), f.progress), nil
}

// download reads a URL, and resumes at its offset when the connection is lost.
type download struct {
	fetcher
	ctx      context.Context
	url      string
	size     int64 // -1 if the server does not say
	offset   int64
	failures int
	body     io.ReadCloser
	watchdog *time.Timer
}

var errPermanent = errors.New("the server refuses")

func (d *download) Read(p []byte) (int, error) {
	for {
		d.watchdog.Reset(d.stall)
		n, err := d.body.Read(p)
		d.watchdog.Stop()
		d.offset += int64(n)
		if n > 0 {
			d.failures = 0
			return n, nil
		}
		if err == nil || errors.Is(err, io.EOF) {
			return 0, err
		}
		_ = d.body.Close()
		if err := d.reconnect(err); err != nil {
			return 0, err
		}
	}
}

func (d *download) Close() error { return d.body.Close() }

// reconnect connects, and retries with backoff. failure is the error that ended the last connection, or nil.
// It gives up after maxAttempts, on an untrusted certificate, and on a permanent refusal.
func (d *download) reconnect(failure error) error {
	for {
		if failure != nil {
			_, untrusted := errors.AsType[*tls.CertificateVerificationError](failure)
			d.failures++
			if d.failures >= maxAttempts || untrusted || errors.Is(failure, errPermanent) || d.ctx.Err() != nil {
				return failure
			}
			_, _ = fmt.Fprintf(d.progress, "  retry   after %v\n", failure)
			if err := host.Sleep(d.ctx, d.backoff<<(d.failures-1)); err != nil {
				return err
			}
		}
		failure = d.connect()
		if failure == nil {
			return nil
		}
	}
}

func (d *download) connect() error {
	ctx, cancel := context.WithCancelCause(d.ctx)
	d.watchdog = time.AfterFunc(d.stall, func() { cancel(fmt.Errorf("no data for %s", config.Duration(d.stall))) })
	defer d.watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept-Encoding", "identity") // offsets count the archive's own bytes
	if d.offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	}
	response, err := d.client.Do(request)
	if err != nil {
		return err
	}
	switch code := response.StatusCode; {
	case code == http.StatusPartialContent:
	case code == http.StatusOK:
		d.size = response.ContentLength
		d.watchdog.Reset(10 * d.stall)
		// A server that ignores ranges starts from the beginning, so skip what was read already.
		_, err = io.CopyN(io.Discard, response.Body, d.offset)
	case code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		err = errors.New(response.Status)
	default:
		err = fmt.Errorf("%w: %s", errPermanent, response.Status)
	}
	if err != nil {
		return errors.Join(err, response.Body.Close())
	}
	d.body = response.Body
	return nil
}
