package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"sbx/internal/host"
	"sbx/internal/paths"
)

const (
	// MaxLog is the size at which a proxy stops serving a run, so that nothing passes unlogged.
	MaxLog = 128 << 20
	// MaxRecord leaves room for the lines of requests that were under way at MaxLog.
	MaxRecord = MaxLog + 16<<20
)

// Log is the path of one proxy's log of a live run.
func (r Root) Log(p Proxy, run string) string {
	return filepath.Join(r.Path(paths.ProxyLogs(string(p))), run+".jsonl")
}

// CallRecord is the path of a file that holds one byte for each model call, so that a restart refunds nothing.
// The first call that the budget refuses adds one more.
func (r Root) CallRecord(run string) string {
	return filepath.Join(r.Path(paths.ProxyLogs(string(Credential))), run+".calls")
}

// OverBudget reports whether a live run's budget has refused a call. It is false for a run that has only used all of
// its budget.
func (r Root) OverBudget(grant Grant) bool {
	tally, err := os.Stat(r.CallRecord(grant.Run))
	return err == nil && tally.Size() > int64(grant.MaxCalls)
}

// CreateRunFiles makes the files that the proxies write for a run. Their folders
// are root's, so a proxy cannot make, rename or link anything there.
func (r Root) CreateRunFiles(run string) error {
	for _, path := range []string{r.Log(Egress, run), r.Log(Credential, run), r.CallRecord(run)} {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
		if err != nil {
			return err
		}
		// The file is open to all because a proxy's user changes with each start. The mode of paths.ProxyState keeps
		// other users out.
		err = file.Chmod(0o666)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// OpenToAppend opens a file made by CreateRunFiles, and gives its size.
func OpenToAppend(path string) (*os.File, int64, error) {
	return openRegular(path, os.O_WRONLY|os.O_APPEND)
}

func openRegular(path string, flag int) (*os.File, int64, error) {
	file, err := os.OpenFile(path, flag|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// Archive moves a run's logs into recordDir. It can be repeated after a failure at any point.
func (r Root) Archive(run, recordDir string) error {
	var errs []error
	for _, p := range Proxies {
		errs = append(errs, moveLog(r.Log(p, run), filepath.Join(recordDir, string(p)+".jsonl")))
	}
	return errors.Join(append(errs, host.Remove(r.CallRecord(run)))...)
}

// moveLog copies a log and removes the original. A missing log is no error. It does not rename, because a proxy that
// kept the file open could then still change it.
func moveLog(from, to string) error {
	source, _, err := openRegular(from, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if err := host.WriteFile(to, io.LimitReader(source, MaxRecord), 0o600); err != nil {
		return err
	}
	return host.Remove(from)
}
