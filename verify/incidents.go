package verify

import (
	"context"
	"slices"

	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

var incidentFormat = host.Format[[]result.Incident]{Name: "list of incidents", Version: 1}

// maxAlike bounds the incidents of one kind, so that a job that flushes the firewall every minute buries no other.
const maxAlike = 50

// Incidents lists those that no passing verification has reported yet.
func Incidents(v *host.View) ([]result.Incident, error) {
	incidents, _, err := incidentFormat.Read(v, paths.Incidents)
	return incidents, err
}

// NoteIncident keeps what sbx found and did, for the status and the next reports.
func (s Store) NoteIncident(ctx context.Context, found, done string) error {
	return s.editIncidents(ctx, func(known []result.Incident) []result.Incident {
		return withIncident(known, result.Incident{Time: s.Now().UTC(), Found: found, Done: done})
	})
}

// withIncident keeps the first ones of a kind, and the latest.
func withIncident(known []result.Incident, incident result.Incident) []result.Incident {
	alike := 0
	known = slices.DeleteFunc(known, func(other result.Incident) bool {
		if other.Done != incident.Done {
			return false
		}
		alike++
		return alike >= maxAlike
	})
	return append(known, incident)
}

// ForgetIncidents drops those that a signed report now holds.
func (s Store) ForgetIncidents(ctx context.Context, reported []result.Incident) error {
	if len(reported) == 0 {
		return nil
	}
	return s.editIncidents(ctx, func(known []result.Incident) []result.Incident {
		return slices.DeleteFunc(known, func(incident result.Incident) bool { return slices.Contains(reported, incident) })
	})
}

func (s Store) editIncidents(ctx context.Context, edit func([]result.Incident) []result.Incident) error {
	unlock, err := lockRecords(ctx, s.Root.Join(paths.RecordsLock))
	if err != nil {
		return err
	}
	defer unlock()
	known, _, err := incidentFormat.ReadNow(s.Root.Join(paths.Incidents))
	if err != nil {
		return err
	}
	return incidentFormat.Write(s.Root.Join(paths.Incidents), edit(known))
}
