package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"sbx/internal/testkit"
)

func TestStatShowsSetuidAndDoesNotFollowALink(t *testing.T) {
	path, v := filepath.Join(t.TempDir(), "program"), NewView(t.Context())
	testkit.Must(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Chmod(path, fs.ModeSetuid|0o600), os.Symlink(path, path+".link")))
	if stat, err := Stats.Get(v, path); err != nil || stat.Mode != 0o4600 {
		t.Errorf("the file: %+v, %v", stat, err)
	}
	if stat, err := Stats.Get(v, path+".link"); err != nil || stat.Link != path {
		t.Errorf("the link: %+v, %v", stat, err)
	}
}
