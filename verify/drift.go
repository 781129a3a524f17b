package verify

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"sbx/internal/host"
	"sbx/internal/paths"
)

// drift is a failed audit between two verifications. Mending the host does not clear it: guests may have run meanwhile.
type drift struct {
	Time     time.Time `json:"time"`
	Controls []string  `json:"controls"`
}

var driftFormat = host.Format[drift]{Name: "drift record", Version: 1}

// NoteDrift has runs refused until the next verification. With no room to say why, it revokes the last one.
func (s Store) NoteDrift(controls []string) error {
	if err := driftFormat.Write(s.Root.Join(paths.Drift), drift{s.Now().UTC(), controls}); err != nil {
		return errors.Join(err, host.Remove(s.Root.Join(paths.Verified)))
	}
	return nil
}

func requireNoDrift(v *host.View) error {
	seen, found, err := driftFormat.Read(v, paths.Drift)
	if found {
		return fmt.Errorf("the audit of %s found %s failing (see journalctl -u sbx-audit -u sbx-dispatch)", seen.Time.Local().Format("2006-01-02 15:04 MST"), strings.Join(seen.Controls, ", "))
	}
	return err
}
