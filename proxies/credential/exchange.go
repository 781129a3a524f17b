package credential

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"sbx/internal/host"
)

// exchange records one exchange of an assertion for an access token.
type exchange struct {
	Request string    `json:"request_sha256"` // of the assertion and the ids that went with it
	Token   string    `json:"access_token"`
	Expires time.Time `json:"expires"`
}

var exchangeFormat = host.Format[exchange]{Name: "token exchange", Version: 1}

// exchangeFile is the path of the file that holds a credential's last exchange. A restarted proxy reads it, and so does
// a rehearsal's relay.
type exchangeFile string

func (f exchangeFile) folder() string { return filepath.Dir(string(f)) }

// lock takes a lock that keeps other processes from repeating an exchange. If it cannot get the lock in time, it
// returns without it, and at worst the provider refuses the exchange. It locks the folder, which both root and the
// proxy's user can open.
func (f exchangeFile) lock(ctx context.Context) (unlock func()) {
	_ = os.MkdirAll(f.folder(), 0o700) // systemd hands the folder to the proxy when that starts
	folder, err := os.Open(f.folder())
	if err != nil {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, tokenCallTimeout)
	defer cancel()
	for {
		err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		if err := host.Sleep(ctx, 100*time.Millisecond); err != nil {
			break
		}
	}
	return func() { _ = folder.Close() }
}

// write replaces the file atomically, and gives it to the folder's owner. It does not use exchangeFormat.Write, because
// that always calls chown, which the unit's system call filter forbids.
func (f exchangeFile) write(made exchange) error {
	data, err := exchangeFormat.Encode(made)
	if err != nil {
		return err
	}
	folder, err := os.Stat(f.folder())
	if err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(string(f), renameio.WithTempDir(f.folder()), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if owner := folder.Sys().(*syscall.Stat_t); os.Geteuid() == 0 && owner.Uid != 0 {
		if err := pending.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return err
		}
	}
	if _, err := pending.Write(data); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
