# Sets up or upgrades each host in turn. See docs/fleet.md.
#   ansible-playbook -i inventory.ini site.yml -e sbx_package=/srv/sbx-host.deb --check --diff
- name: Roll sbx through the hosts
  hosts: sbx_hosts
  become: true
  gather_facts: false
  # With batches of one, the first host that fails ends the play.
  # Do not add any_errors_fatal: with it, the play continues past an unreachable host.
  serial: 1
  roles: [sbx]
