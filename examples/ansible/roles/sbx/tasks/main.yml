- name: Upload the package
  ansible.builtin.copy:
    src: "{{ sbx_package }}"
    dest: "{{ sbx_upload }}"
    mode: "0644"
  # Check mode needs it too: only the new sbx knows what it would change.
  check_mode: false
  changed_when: false
  diff: false

- name: Plan with the new sbx and the new config
  sbx_plan:
    package: "{{ sbx_upload }}"
    program: "{{ sbx_program }}"
    config: "{{ lookup('ansible.builtin.file', sbx_config, rstrip=false) }}"
    config_path: "{{ sbx_config_path }}"
  register: sbx_planned

- name: Converge
  when: not ansible_check_mode
  block:
    # Without --no-remove, apt would settle the conflict with docker-sbx by removing it.
    - name: Install the package
      ansible.builtin.command:
        argv: [apt-get, install, --yes, --no-remove, --reinstall, --allow-downgrades, -o, "DPkg::Lock::Timeout=300", "{{ sbx_upload }}"]
      environment:
        DEBIAN_FRONTEND: noninteractive
      when: sbx_planned.program_differs
      changed_when: true

    - name: Make the config's folder
      ansible.builtin.file:
        path: "{{ sbx_config_path | dirname }}"
        state: directory
        mode: "0755"
      when: not sbx_planned.config_folder_exists

    - name: Install the config
      ansible.builtin.copy:
        src: "{{ sbx_config }}"
        dest: "{{ sbx_config_path }}"
        mode: "0644"
      when: sbx_planned.config_differs

    # This runs even with no changes, so that a host that failed its last verification stops this rollout too.
    - name: Apply and verify
      ansible.builtin.command:
        argv: "{{ [sbx_program, 'apply', '--json', '--auto-approve', '--drain', sbx_drain] + [sbx_accept] | flatten | map('regex_replace', '^', '--accept=') | list }}"
      register: sbx_applied
      changed_when: sbx_planned.changes | length > 0
      failed_when: sbx_applied.rc not in [0, 3] # 3 is a failed verify, whose report is wanted first

    - name: Fetch the signed report
      ansible.builtin.fetch:
        src: "{{ sbx_latest_report }}"
        dest: "{{ sbx_reports }}/{{ inventory_hostname }}/{{ now(utc=true, fmt='%Y%m%dT%H%M%SZ') }}.json"
        flat: true
      changed_when: false

    - name: Stop at a failed verify
      ansible.builtin.fail:
        msg: >-
          {{ inventory_hostname }} failed its verify, and admits no run:
          {{ (sbx_applied.stdout | from_json).results | selectattr('status', 'in', ['fail', 'untested']) | map(attribute='id') | join(', ') }}.
          Its report is in {{ sbx_reports }}/{{ inventory_hostname }}.
      when: sbx_applied.rc == 3
