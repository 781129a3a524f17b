package verify

import (
	"strconv"
	"testing"

	"sbx/internal/result"
)

func TestIncidentsOfOneKindBuryNoOther(t *testing.T) {
	incidents := []result.Incident{{Done: "stopped a run"}}
	for i := range 3 * maxAlike {
		incidents = withIncident(incidents, result.Incident{Found: strconv.Itoa(i), Done: "loaded the tables"})
	}
	if len(incidents) != 1+maxAlike || incidents[0].Done != "stopped a run" || incidents[1].Found != "0" || incidents[maxAlike].Found != strconv.Itoa(3*maxAlike-1) {
		t.Errorf("got %+v", incidents)
	}
}
