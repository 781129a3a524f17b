package devmapper

import (
	"fmt"
	"strings"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

// Usage is how full the pool is.
type Usage struct {
	Used            config.Size `json:"used"`
	Total           config.Size `json:"total"`
	MetadataPercent int         `json:"metadata_percent"`
	Mode            string      `json:"mode"` // rw, ro, out_of_data_space or needs_check
	// Unbacked is the part of the pool's free space for which the underlying filesystem has no room.
	Unbacked config.Size `json:"unbacked,omitempty"`
}

// Free is what can still be written.
func (u Usage) Free() config.Size { return max(0, u.Total-u.Used-u.Unbacked) }

// Broken reports whether the pool has failed to write its own metadata. One that is merely full has not.
func (u Usage) Broken() bool { return u.Mode == "ro" || u.Mode == "needs_check" }

// ReadUsage reads the pool's usage from the kernel. It fails if the pool is not up.
func ReadUsage(v *host.View) (Usage, error) {
	recorded, err := recordedLocation.Get(v)
	if err != nil {
		return Usage{}, err
	}
	name := poolName(recorded.storage())
	status, err := targets.Get(v, query{name, queryStatus})
	if err != nil {
		return Usage{}, err
	}
	if status.Type != "thin-pool" {
		return Usage{}, fmt.Errorf("the pool %s is not up: see journalctl -u %s", name, poolUnit)
	}
	usage, err := parseUsage(status.Params)
	if err != nil || !recorded.storage().InFiles() {
		return usage, err
	}
	data, err := host.Stats.Get(v, paths.PoolData)
	if err != nil {
		return usage, err
	}
	disk, err := host.Filesystems.Get(v, paths.PoolDir)
	usage.Unbacked = config.Size(max(0, data.Size-data.Allocated-disk.Free))
	return usage, err
}

func parseUsage(status string) (Usage, error) {
	var transaction, metadataUsed, metadataTotal, used, total uint32
	var heldRoot, mode string
	_, err := fmt.Sscanf(status, "%d %d/%d %d/%d %s %s", &transaction, &metadataUsed, &metadataTotal, &used, &total, &heldRoot, &mode)
	if err != nil || metadataTotal == 0 || total == 0 {
		return Usage{}, fmt.Errorf("the kernel gives the pool's status as %q", status)
	}
	if strings.Contains(status, "needs_check") {
		mode = "needs_check"
	}
	return Usage{config.Size(used) * blockSize, config.Size(total) * blockSize, int(100 * int64(metadataUsed) / int64(metadataTotal)), mode, 0}, nil
}

// Health fails if the pool is not writable. It warns if data or metadata are over 80% full, or the filesystem lacks room for the pool.
func (u Usage) Health() result.Finding {
	judge, beneath := result.Passed, ""
	if u.Unbacked > 0 {
		beneath = fmt.Sprintf("; the filesystem beneath has room for only %s more", u.Free())
	}
	if u.Mode != "rw" {
		judge = result.Failed
	} else if u.Used > u.Total/5*4 || u.MetadataPercent > 80 || u.Unbacked > 0 {
		judge = result.Warned
	}
	return judge("%s of %s used, metadata %d%%, %s%s", u.Used, u.Total, u.MetadataPercent, u.Mode, beneath)
}

func checkHealth(v *host.View) (result.Finding, error) {
	usage, err := ReadUsage(v)
	return usage.Health(), err
}
