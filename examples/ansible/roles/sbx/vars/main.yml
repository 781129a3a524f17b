# These paths are on each host. The program's path is absolute, since Docker ships another sbx.
sbx_program: /usr/bin/sbx
sbx_config_path: /etc/sbx/host.hcl
sbx_latest_report: /var/lib/sbx/reports/latest
sbx_upload: /var/cache/sbx-host.deb
