# The benchmarks' peer of sbx apply. It unpacks the files that sbx made on another host, which is far quicker than a task for each.
- hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_pipelining: true
    ansible_python_interpreter: /usr/bin/python3
    pool: /var/lib/sbx/pool
  tasks:
    - ansible.builtin.apt:
        name: [apparmor, busybox-static, containerd, dmsetup, docker-cli, docker.io, nftables]
        install_recommends: false
        update_cache: true
        cache_valid_time: 86400

    - ansible.builtin.stat: { path: "{{ kata_dir }}/VERSION", get_checksum: false, get_mime: false, get_attributes: false }
      register: kata
    - when: not kata.stat.exists
      block:
        - ansible.builtin.get_url: { url: "{{ kata_url }}", dest: /var/tmp/kata.tar.zst, checksum: "sha256:{{ kata_sha256 }}" }
        - ansible.builtin.file: { path: "{{ kata_dir }}", state: directory }
        - ansible.builtin.unarchive: { src: /var/tmp/kata.tar.zst, dest: "{{ kata_dir }}", remote_src: true, extra_opts: [--strip-components=3] }
    - ansible.builtin.file: { path: /opt/kata, src: "{{ kata_dir }}", state: link }
    - ansible.builtin.file: { path: "/opt/kata/share/kata-containers/{{ item }}", attributes: +i }
      loop: [kata-containers.img, vmlinux.container]
      changed_when: false # the module reports a change for any flag given with +

    - ansible.builtin.file: { path: "{{ item }}", state: directory, mode: "0700" }
      loop: [/var/lib/sbx, "{{ pool }}", /var/lib/sbx/credentials, /var/lib/sbx/proxies]
    - ansible.builtin.file: { path: "/var/lib/sbx/proxies/{{ item }}", state: directory, mode: "0755" }
      loop: [credential, egress, keeper]
    - ansible.builtin.unarchive: { src: "{{ playbook_dir }}/files.tar", dest: /, remote_src: true }
      notify: [reload, restart]
    - ansible.builtin.shell: { cmd: grep -qx 0 /sys/kernel/mm/ksm/run || echo 0 >/sys/kernel/mm/ksm/run }
      changed_when: false
      check_mode: false

    - ansible.builtin.shell:
        creates: /dev/mapper/sbx-pool
        chdir: "{{ pool }}"
        cmd: |
          set -e
          fallocate -l 64M metadata
          fallocate -l {{ pool_bytes }} data
          dmsetup create sbx-pool --table "0 {{ pool_bytes | int // 512 }} thin-pool $(losetup -f --show metadata) $(losetup -f --show data) 128 0 1 error_if_no_space"
    - ansible.builtin.meta: flush_handlers

    - ansible.builtin.command: docker network inspect sbx
      register: network
      changed_when: false
      failed_when: false
      check_mode: false
    - ansible.builtin.command: >-
        docker network create --internal --subnet 172.30.0.0/24 --gateway 172.30.0.1 --aux-address gate=172.30.0.2 --aux-address canary=172.30.0.3
        -o com.docker.network.bridge.name=sbx0 -o com.docker.network.bridge.inhibit_ipv4=true sbx
      when: network.rc != 0

    - ansible.builtin.systemd_service: { name: "sbx-{{ item }}", enabled: true, state: started }
      loop: [kata.service, pool.service, firewall.service, network.service, keeper.socket, keeper.service, credential.socket,
             credential.service, egress.socket, egress.service, dispatch.path, prune.timer, audit.timer]

  handlers:
    - name: reload
      ansible.builtin.systemd_service: { daemon_reload: true }
    - name: restart
      ansible.builtin.systemd_service: { name: "{{ item }}", state: restarted }
      loop: [containerd, docker]
