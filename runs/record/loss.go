package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// RecordLoss makes sure that the run fails, whichever process saw the loss and however the run then ends.
func (r Run) RecordLoss(format string, args ...any) error {
	line := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", " ") + "\n"
	return r.ReleaseReserve(0).Retry(func() error {
		file, err := os.OpenFile(r.Path(LossesFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		_, err = file.WriteString(line)
		return errors.Join(err, file.Sync(), file.Close())
	})
}

// RecordedLosses gives each once. A note that could not be written or read is a loss too.
func (r Run) RecordedLosses() (losses []string) {
	noted, err := os.ReadFile(r.Path(LossesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for line := range strings.Lines(string(noted)) {
		line = strings.TrimSpace(line)
		if !slices.Contains(losses, line) {
			losses = append(losses, line)
		}
	}
	if len(losses) == 0 {
		return []string{"something was lost, and so was the note of it"}
	}
	return losses
}

// lost lists what is missing from the run's results, or may be damaged in them.
func (r Result) lost() []string {
	lost := slices.Clone(r.Losses)
	switch {
	case r.OutProblem != "":
		lost = append(lost, "/out: "+r.OutProblem)
	case r.Out != nil && r.Out.Truncated:
		lost = append(lost, "/out was cut short")
	}
	return lost
}

// WithLosses is the result once all is known. No other reason hides a loss, and exited is never the reason beside one.
func (r Result) WithLosses(losses []string) Result {
	r.Losses = losses
	if r.Reason == Exited && len(r.lost()) > 0 {
		r.Reason = ResultsLost
	}
	return r
}
