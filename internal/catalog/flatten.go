package catalog

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/config"
	"sbx/internal/result"
)

// flatten names each value of a config as the language does.
func flatten(c config.Config) map[string]string {
	values := map[string]string{}
	for name, size := range map[string]config.Size{
		"kata.memory": c.Kata.Memory, "agents.memory": c.Agents.Memory, "storage.size": c.Storage.Size, "storage.container_disk": c.Storage.ContainerDisk,
	} {
		if size != 0 {
			values[name] = size.Exact()
		}
	}
	if c.Network.Subnet.IsValid() {
		values["network.subnet"] = c.Network.Subnet.String()
	}
	for name, value := range map[string]string{
		"kata.version": c.Kata.Version, "kata.sha256": c.Kata.SHA256, "kata.source": c.Kata.Source,
		"kata.vcpus": strconv.Itoa(c.Kata.VCPUs), "agents.concurrent": strconv.Itoa(c.Agents.Concurrent),
		"docker.version": c.Docker.Version, "docker.containerd": c.Docker.Containerd,
		"storage.device": c.Storage.Device, "storage.volume_group": c.Storage.VolumeGroup,
	} {
		if value != "" && value != "0" {
			values[name] = value
		}
	}
	if c.Runs.Keep != 0 {
		values["runs.keep"] = c.Runs.Keep.String()
	}
	if c.Runs.MaxOut != 0 {
		values["runs.max_out"] = c.Runs.MaxOut.String()
	}
	for _, credential := range c.Credentials {
		text, _ := json.Marshal(credential) // plain strings always encode
		values["credential."+credential.Name] = string(text)
	}
	for _, scope := range c.Scopes {
		values["scope."+scope.Name] = fmt.Sprintf("%s, sha256:%.6x", result.Count(len(scope.Allow), "rule"), sha256.Sum256([]byte(strings.Join(scope.Allow, " "))))
	}
	for _, waiver := range c.Waivers {
		values["waiver."+waiver.Control] = "until " + waiver.Expires + ": " + waiver.Reason
	}
	return values
}

// Same reports whether two configs say the same.
func Same(a, b config.Config) bool { return maps.Equal(flatten(a), flatten(b)) }

func differingKeys(a, b map[string]string) []string {
	keys := slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b)))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return a[key] == b[key] })
}
