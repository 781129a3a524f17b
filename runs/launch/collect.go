package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"sbx/guest"
	"sbx/internal/archive"
	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/runs/record"
)

var outFolder = path.Base(guest.Out)

// outLimits bound what one stream from a guest may put on the host's disk.
func outLimits(s record.Spec) archive.Limits {
	const entriesPerGiB = 100_000
	limit := s.Host.Runs.OutLimit()
	return archive.Limits{Bytes: int64(limit), Entries: entriesPerGiB * wholeGiB(limit)}
}

// sendTimeout bounds a guest that sends its files a byte at a time.
func sendTimeout(size config.Size) time.Duration {
	return 5 * time.Minute * time.Duration(wholeGiB(size))
}

func wholeGiB(size config.Size) int { return int((size + config.GiB - 1) / config.GiB) }

// collect brings the guest's /out into the record. A problem means that some or all of it is missing.
func (r Unit) collect(ctx context.Context, spec record.Spec, launch record.Launch) (out *archive.Summary, problem error) {
	if r.Has(outFolder) {
		return nil, errors.New("sbx was cut off as it collected this, which may not be whole")
	}
	timeout := sendTimeout(spec.Host.Runs.OutLimit())
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the guest had not sent it all after %s", config.Duration(timeout)))
	defer cancel()
	sent := download{
		container: launch.Container, command: guest.Collect.With(), decode: func(plain io.Reader) io.Reader { return plain },
		name: outFolder, limits: outLimits(spec), makeRoom: r.ReleaseReserve(record.ClosingRoom),
	}
	var summary archive.Summary
	err := afterWorkload(ctx, spec, launch.Container, func() (err error) {
		summary, err = sent.into(ctx, r.Path(outFolder))
		return err
	})
	if host.IsFull(err) {
		err = fmt.Errorf("the host's disk is full, and only %s fitted", config.Size(summary.Bytes))
	}
	if !r.Has(outFolder) {
		return nil, err
	}
	if err == nil {
		err = missingFrom(summary, outLimits(spec))
	}
	if !summary.Unchanged() {
		err = errors.Join(err, record.WriteFile(r.Run, record.NamesFormat, record.NamesFile, summary.Names))
	}
	summary.Names = archive.Names{} // every listing reads the result
	return &summary, err
}

func missingFrom(summary archive.Summary, limits archive.Limits) error {
	if summary.Whole() {
		return nil
	}
	return fmt.Errorf("not all of it was kept (%s). runs.max_out allows %s in %d entries", summary.Skipped[0], config.Size(limits.Bytes), limits.Entries)
}
