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

// exchange is one trade of an assertion for an access token.
type exchange struct {
	Request string    `json:"request_sha256"` // of the assertion and the ids that went with it
	Token   string    `json:"access_token"`
	Expires time.Time `json:"expires"`
}

var exchangeFormat = host.Format[exchange]{Name: "token exchange", Version: 1}

// exchangeFile keeps a credential's last exchange. The proxy shares it with its later selves, and with a rehearsal's relay.
type exchangeFile string

func (f exchangeFile) folder() string { return filepath.Dir(string(f)) }

// lock makes others wait for an exchange, and not repeat it. It locks the folder, which root and the proxy's user can both open.
// If the lock cannot be had the caller goes on without: at worst, its exchange is refused.
func (f exchangeFile) lock(ctx context.Context) (unlock func()) {
	_ = os.MkdirAll(f.folder(), 0o700) // for a proxy that has yet to start; systemd then hands it over
	folder, err := os.Open(f.folder())
	if err != nil {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, tokenCallTimeout)
	defer cancel()
	for errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if host.Sleep(ctx, 100*time.Millisecond) != nil {
			break
		}
	}
	return func() { _ = folder.Close() }
}

// write gives the file to the folder's owner. The format's own Write always calls chown, which the unit's system call filter forbids.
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
