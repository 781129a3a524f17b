package devmapper

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sbx/internal/config"
	"sbx/internal/engine"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/modules"
)

const (
	dropIn        = "/etc/containerd/conf.d/10.toml"
	importsDropIn = "imports = ['conf.d/10.toml']\n"
)

var smallDisks = config.Storage{ContainerDisk: config.GiB}

// configuredView is a host with these files, on which containerd is yet to be installed.
func configuredView(files map[string]string) *host.View {
	v := host.SeededView()
	for path, text := range files {
		host.Files.Seed(v, path, host.File{Exists: true, Data: []byte(text)}, nil)
	}
	for _, folder := range []string{"/etc", "/etc/containerd"} {
		host.Stats.Seed(v, folder, host.Stat{Exists: true}, nil)
	}
	host.Programs.Seed(v, "containerd", "", nil)
	return v
}

func containerdResource() engine.Resource { return modules.Merge(containerdEdit(smallDisks))[0] }

func TestContainerdsConfigIsEditedAsItsVersionsRequireAndGivenBack(t *testing.T) {
	const long, short, both = pluginURI, snapshotter, snapshotter + " " + pluginURI
	for name, c := range map[string]struct{ text, imported, tables, version, disabled string }{
		"empty":                      {tables: long, version: "2"},
		"only a comment":             {text: "# a comment\n", tables: long, version: "2"},
		"Docker's own":               {text: "disabled_plugins = [\"cri\"]\n", tables: short, disabled: `["cri"]`},
		"version 1":                  {text: "version = 1\n", tables: short, version: "1"},
		"version 2":                  {text: "version = 2\n[plugins]\n", tables: long, version: "2"},
		"a dump":                     {text: "version = 3\n[plugins.'" + long + "']\npool_name = ''\n", tables: long, version: "3"},
		"the version is imported":    {text: importsDropIn, imported: "version = 2\n", tables: long},
		"an import overrides it":     {text: "version = 1\n" + importsDropIn, imported: "version = 2\n", tables: long, version: "1"},
		"no version anywhere":        {text: importsDropIn, tables: short},
		"an import has no version":   {text: "version = 2\n" + importsDropIn, tables: long, version: "2"},
		"the long name, no version":  {text: "[plugins.'" + long + "']\npool_name = ''\n", tables: both},
		"the short name, imported 2": {text: importsDropIn + "[plugins.devmapper]\nfs_type = 'ext4'\n", imported: "version = 2\n", tables: both},
		"disabled":                   {text: "version = 2\ndisabled_plugins = [\"" + long + "\"]\n", tables: long, version: "2", disabled: "[]"},
		"disabled among others":      {text: "disabled_plugins = [\n  'cri', # unused\n  'devmapper',\n]\n", tables: short, disabled: `["cri"]`},
	} {
		t.Run(name, func(t *testing.T) {
			change, err := containerdResource().Plan(configuredView(map[string]string{paths.ContainerdConfig: c.text, dropIn: c.imported}))
			if err != nil {
				t.Fatal(err)
			}
			doc, _ := modules.TOML.Parse(change.Trial.After)
			tables := slices.DeleteFunc(doc.Keys("plugins"), func(table string) bool { return doc.Get("plugins", table, "pool_name") != `"sbx-pool"` })
			if strings.Join(tables, " ") != c.tables || doc.Get("version") != c.version || doc.Get(disabledKey) != c.disabled {
				t.Errorf("it became\n%s", doc.Text)
			}
			expectPlan(t, "again", containerdResource(), configuredView(map[string]string{paths.ContainerdConfig: string(doc.Text), dropIn: c.imported}), "")

			var record []engine.Undo
			for _, entry := range change.Undo {
				if !slices.ContainsFunc(record, func(u engine.Undo) bool { return u.Kind == entry.Kind && slices.Equal(u.Key, entry.Key) }) {
					record = append(record, entry)
				}
			}
			stored, _ := engine.UndoFormat.Encode(record)
			// The import cannot be read any more, which must not matter.
			undone, err := containerdResource().Teardown(configuredView(map[string]string{paths.ContainerdConfig: string(doc.Text), paths.Undo: string(stored)}))
			if err != nil || string(undone.Trial.After) != c.text {
				t.Errorf("it was given back as %+v, %v", undone, err)
			}
		})
	}
}

func TestWhatAnImportSaysOfThePluginIsRefused(t *testing.T) {
	for imported, want := range map[string]string{
		"[plugins.'" + pluginURI + "']":            dropIn + ", which containerd imports, overrides sbx's pool",
		"imports = ['nested.toml']":                "conf.d/nested.toml, which containerd imports, overrides sbx's pool",
		"disabled_plugins = ['cri', 'devmapper']":  dropIn + ", which containerd imports, disables",
		"disabled_plugins = ['" + pluginURI + "']": dropIn + ", which containerd imports, disables",
	} {
		v := configuredView(map[string]string{paths.ContainerdConfig: importsDropIn, dropIn: imported, "/etc/containerd/conf.d/nested.toml": "[plugins.devmapper]"})
		expectPlan(t, imported, containerdResource(), v, "error: "+want)
	}
}

func TestContainerdHasTheLastWordOnTheEdit(t *testing.T) {
	files := map[string]string{paths.ContainerdConfig: "version = 2\n"}
	unchecked, err := containerdResource().Plan(configuredView(files))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		dump string
		err  error
		want string
	}{
		"containerd 1":    {dump: "1.7-heeded"},
		"containerd 2":    {dump: "2.1-heeded"},
		"table not read":  {dump: "1.7-ignored", want: `pool_name as "", not "sbx-pool"`},
		"no such plugin":  {dump: "2.1-unloaded", want: "without the devmapper snapshotter"},
		"does not load":   {err: &exec.ExitError{}, want: "would not start"},
		"cannot be asked": {err: os.ErrPermission, want: "permission denied"},
	} {
		var dump []byte
		if c.dump != "" {
			if dump, err = os.ReadFile("testdata/dump-" + c.dump + ".toml"); err != nil {
				t.Fatal(err)
			}
		}
		v := configuredView(files)
		host.Programs.Seed(v, "containerd", "/usr/bin/containerd", nil)
		containerdDumps.Seed(v, string(unchecked.Trial.After), string(dump), c.err)
		if _, err := containerdResource().Plan(v); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
