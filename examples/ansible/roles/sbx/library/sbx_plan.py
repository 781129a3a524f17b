#!/usr/bin/python
"""Runs sbx plan with a package and a config that are not installed yet, and changes nothing.

It is a module because a command task cannot give Ansible a diff.
"""

import json
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule


def stage_config(folder, config, installed):
    """Lays out the config's folder as it would be: sbx reads the files beside the config too."""
    folder.mkdir()
    if installed.parent.is_dir():
        for other in installed.parent.iterdir():
            if other != installed:
                (folder / other.name).symlink_to(other)
    (folder / installed.name).write_bytes(config)


def describe(change):
    lines = [f"{change['action']} {change['id']}"]
    for field in change["fields"] or []:
        lines += [f"{sign} {field['name']} = {field[side]}" for sign, side in (("-", "old"), ("+", "new")) if field[side]]
    lines += change.get("diff", "").splitlines()
    lines += [f"! {cost['kind']}: {cost['detail']}" for cost in change["costs"] or []]
    return "\n".join(lines) + "\n"


def differs(path, content):
    return not path.is_file() or path.read_bytes() != content


def main():
    module = AnsibleModule(
        argument_spec={name: {"type": "str", "required": True} for name in ("package", "program", "config", "config_path")},
        supports_check_mode=True,
    )
    program, config_path = Path(module.params["program"]), Path(module.params["config_path"])
    config = module.params["config"].encode()
    unpacked, folder = Path(module.tmpdir, "package"), Path(module.tmpdir, "config")

    module.run_command(["dpkg-deb", "--extract", module.params["package"], str(unpacked)], check_rc=True)
    candidate = unpacked / "usr/bin/sbx"
    stage_config(folder, config, config_path)
    rc, out, err = module.run_command([str(candidate), "plan", "--json", "--detailed-exitcode", "-c", str(folder)])
    if rc not in (0, 2):
        module.fail_json(msg="sbx plan failed, and nothing was installed", rc=rc, stdout=out, stderr=err)

    changes = json.loads(out)["changes"] or []
    program_differs, config_differs = differs(program, candidate.read_bytes()), differs(config_path, config)
    diff = [{"prepared": describe(change)} for change in changes]
    if program_differs:
        diff.insert(0, {"prepared": f"install {program}\n"})
    if config_differs and module.check_mode:  # otherwise the task that installs it shows this
        before = config_path.read_text(errors="replace") if config_path.is_file() else ""
        diff.insert(0, {"before_header": str(config_path), "before": before, "after": module.params["config"]})
    module.exit_json(
        changed=rc == 2 or program_differs or config_differs, diff=diff, changes=changes,
        program_differs=program_differs, config_differs=config_differs, config_folder_exists=config_path.parent.is_dir(),
    )


if __name__ == "__main__":
    main()
