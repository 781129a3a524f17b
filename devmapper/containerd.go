package devmapper

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/modules"
)

// pluginURI is the plugin's name from version 2 of containerd's config on. Version 1 calls it by the snapshotter's name.
const pluginURI = "io.containerd.snapshotter.v1." + snapshotter

const disabledKey = "disabled_plugins"

func isPlugin(name string) bool { return name == snapshotter || name == pluginURI }

func containerdEdit(storage config.Storage) modules.Edit {
	return modules.Edit{
		File:        modules.ContainerdConfig,
		Settings:    func(doc modules.Document) []modules.Setting { return containerdSettings(storage, doc) },
		CheckBefore: refuseOverride,
		CheckAfter: func(v *host.View, edited modules.Document) error {
			return checkWithContainerd(v, edited, pluginSettings(storage, pluginURI))
		},
	}
}

func containerdSettings(storage config.Storage, doc modules.Document) (settings []modules.Setting) {
	if len(doc.Keys()) == 0 {
		return append([]modules.Setting{modules.Set(2, "version")}, pluginSettings(storage, pluginURI)...)
	}
	if disabled := doc.Strings(disabledKey); slices.ContainsFunc(disabled, isPlugin) {
		settings = append(settings, modules.Set(slices.DeleteFunc(disabled, isPlugin), disabledKey))
	}
	for _, table := range pluginTables(doc) {
		settings = append(settings, pluginSettings(storage, table)...)
	}
	return settings
}

func pluginSettings(storage config.Storage, table string) []modules.Setting {
	return []modules.Setting{
		modules.Set(poolName(storage), "plugins", table, "pool_name"),
		modules.Set(paths.PoolDatabase, "plugins", table, "root_path"),
		modules.Set(fmt.Sprintf("%dMB", storage.ContainerDisk/config.MiB), "plugins", table, "base_image_size"),
		modules.Set(true, "plugins", table, "discard_blocks"),
	}
}

// pluginTables returns the names that the plugin's table needs for both containerd 1 and 2 to read it.
// sbx does not give an existing file a version, because that would break its other tables.
//
// containerd 1 reads every file by the last version that any of them states, and knows one name for each version.
// containerd 2 takes either name in a file of version 1, and picks one at random if both are there. So both then get the settings.
func pluginTables(doc modules.Document) []string {
	if !isVersion1(doc.Get("version")) {
		return []string{pluginURI}
	}
	needed, other := snapshotter, pluginURI
	if !isVersion1(doc.Effective("version")) {
		needed, other = other, needed
	}
	if doc.Get("plugins", other) != "" {
		return []string{needed, other}
	}
	return []string{needed}
}

func isVersion1(version string) bool { return version == "" || version == "0" || version == "1" }

// refuseOverride fails if a file that containerd's config imports configures or disables the plugin.
// Imports override the config, and sbx edits none of them.
func refuseOverride(doc modules.Document) error {
	for _, imported := range doc.Imports {
		if slices.ContainsFunc(imported.Keys("plugins"), isPlugin) {
			return fmt.Errorf("%s, which containerd imports, overrides sbx's pool: take its devmapper table out", imported.Path)
		}
		if slices.ContainsFunc(imported.Strings(disabledKey), isPlugin) {
			return fmt.Errorf("%s, which containerd imports, disables the plugin that the pool needs: take devmapper out of its %s", imported.Path, disabledKey)
		}
	}
	return nil
}

// containerdDumps gives the output of containerd config dump, with a text in place of its config. It includes the imports and the defaults.
var containerdDumps = host.NewKeyed(func(v *host.View, text string) (dump string, err error) {
	err = host.WithCandidate(paths.ContainerdConfig, []byte(text), func(path string) (err error) {
		dump, err = host.Run(v.Context(), "containerd", "--config", path, "config", "dump")
		return err
	})
	return dump, err
})

// checkWithContainerd has containerd read the edited config, and checks that the plugin comes out as wanted.
func checkWithContainerd(v *host.View, edited modules.Document, want []modules.Setting) error {
	// If containerd is not installed yet, this check runs when the apply plans the edit again.
	if program, err := host.Programs.Get(v, "containerd"); err != nil || program == "" {
		return err
	}
	text, err := containerdDumps.Get(v, string(edited.Text))
	if _, refused := errors.AsType[*exec.ExitError](err); refused {
		message := err.Error()[max(0, strings.LastIndex(err.Error(), "containerd: ")):] // skip the warnings before it
		return fmt.Errorf("containerd would not start on %s with sbx's settings in it. %s\n"+
			"Mend that file or the one it imports. All should state the same version, and spell each plugin as that version does", paths.ContainerdConfig, message)
	} else if err != nil {
		return fmt.Errorf("have containerd read the edit of %s: %w", paths.ContainerdConfig, err)
	}
	dump, err := modules.TOML.Parse([]byte(text))
	if err != nil {
		return fmt.Errorf("read the output of containerd config dump: %w", err)
	}
	// containerd 2 prints a table even if no plugin reads it. A default value in it shows that the plugin is built in.
	if dump.Get("plugins", pluginURI, "async_remove") == "" {
		return errors.New("this containerd was built without the devmapper snapshotter, which the pool needs: install the distribution's containerd, or Docker's containerd.io")
	}
	for _, setting := range want {
		if got := dump.Get(setting.Key...); got != setting.Value {
			return fmt.Errorf("containerd would not heed sbx's edit of %s, and reads %s as %s, not %s: have that file and each one that it imports state the same version",
				paths.ContainerdConfig, setting.Name(), cmp.Or(got, "absent"), setting.Value)
		}
	}
	return nil
}

// containerdFlag gives the value that the running containerd was started with for any of the names, or "".
func containerdFlag(v *host.View, names ...string) (value string, err error) {
	commandLine, err := host.ServiceFile(v, paths.ContainerdUnit, "cmdline")
	for name, given := range flags(host.SplitNUL(commandLine)) {
		if strings.HasPrefix(name, "-") && slices.Contains(names, strings.TrimLeft(name, "-")) {
			value = given
		}
	}
	return value, err
}

func refuseOtherConfig(v *host.View) error {
	path, err := containerdFlag(v, "c", "config")
	if path != "" && path != paths.ContainerdConfig {
		return fmt.Errorf("the running containerd was started with --config %s, and would ignore what sbx sets in %s: "+
			"move its settings there, take the flag out of the unit (systemctl cat containerd), and restart containerd", path, paths.ContainerdConfig)
	}
	return err
}

// containerdRoot is the folder in which containerd keeps images as they were pulled or loaded.
func containerdRoot(v *host.View) (string, error) {
	flag, err := containerdFlag(v, "root")
	if err != nil {
		return "", err
	}
	doc, err := modules.ContainerdConfig.Read(v)
	return cmp.Or(flag, strings.Trim(doc.Effective("root"), `"`), "/var/lib/containerd"), err
}
