# These paths are on the control machine. sbx_package, the path of the deb, has no default.
sbx_config: "{{ playbook_dir }}/host.hcl"
sbx_reports: "{{ playbook_dir }}/reports"

# How long live runs get to finish, and the costs to accept besides restart.
sbx_drain: 2h
sbx_accept: []
