package catalog

import (
	"slices"
	"testing"

	"sbx/internal/config"
	"sbx/internal/docker"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/internal/result"
)

func TestComponentsHoldWhatCouldBeReadAndNoMore(t *testing.T) {
	v := host.SeededView()
	docker.Info.Seed(v, docker.Daemon{Version: "26.1.5"}, nil)
	host.Programs.Seed(v, "dockerd", "/sbin/dockerd", nil)
	host.Digests.Seed(v, "/sbin/dockerd", "d0", nil)
	host.Digests.Seed(v, paths.Kata+"/share/kata-containers/vmlinux.container", "e1", nil)
	seedFile(v, paths.Kata+"/sbx-manifest.json",
		`{"format": "Kata manifest", "version": 1, "data": {"archive": "a2", "members": {"share/kata-containers/vmlinux.container": {"link": "vmlinux-6.12-1"}}}}`)
	for pinned, version := range map[string]string{"a2": "1.17.0 or later", "another": ""} {
		got := Components(v, config.Config{Kata: config.Kata{Version: "4.3.1", SHA256: pinned}})
		for _, want := range []result.Component{
			{Name: "Docker", Version: "26.1.5", SHA256: "d0"}, {Name: "runc"},
			{Name: "Kata", SHA256: "a2"}, {Name: "Firecracker", Version: version}, {Name: "guest kernel", Version: "6.12-1", SHA256: "e1"},
		} {
			if !slices.Contains(got, want) {
				t.Errorf("no %+v in %+v", want, got)
			}
		}
	}
}
