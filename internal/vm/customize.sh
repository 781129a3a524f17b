#!/bin/sh
# Turns a fresh Debian tree into the lab's host. mmdebstrap runs it in the folder
# of the base being built, with the tree as $1 and the variables of recipe.environment.
set -eu
root=$1

# The decoy repository: all that installing these packages on this very tree needs.
mkdir -p apt/partial
# shellcheck disable=SC2086
APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install --yes --download-only --reinstall \
  --no-install-recommends -o Dir::Cache::Archives="$PWD/apt" $LAB_PREFETCH
rm -r apt/partial apt/lock
(cd apt && apt-ftparchive packages . >Packages && apt-ftparchive release . >../Release)
mv Release apt/
rm -f "$root"/etc/apt/sources.list.d/*
echo "deb [trusted=yes] http://$LAB_APT/ ./" >"$root/etc/apt/sources.list"

install -m 644 ca.crt "$root/usr/local/share/ca-certificates/sbx-lab.crt"
chroot "$root" update-ca-certificates

chroot "$root" ssh-keygen -q -t ed25519 -N '' -C sbx-lab -f /login
install -D -m 600 "$root/login.pub" "$root/root/.ssh/authorized_keys"
mv "$root/login" "$root/login.pub" .
cp "$root/etc/ssh/ssh_host_ed25519_key.pub" host.pub

rm -f "$root/etc/hostname" # it is on the kernel's command line
echo '127.0.0.1 localhost lab lab2' >"$root/etc/hosts"
echo '/dev/vda / ext4 defaults 0 1' >"$root/etc/fstab"
rm -f "$root/etc/resolv.conf"
echo "nameserver $LAB_GATEWAY" >"$root/etc/resolv.conf"
for host in $LAB_HOSTS; do
  cat >"$root/etc/systemd/network/10-${host#*=}.network" <<END
[Match]
MACAddress=${host%=*}

[Network]
Address=${host#*=}/24
Gateway=$LAB_GATEWAY
END
done
chroot "$root" systemctl enable systemd-networkd
# These would delay the boot, or take the only CPU and apt's lock in mid-scenario.
chroot "$root" systemctl mask systemd-networkd-wait-online.service \
  apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service fstrim.timer

cp "$root"/boot/vmlinuz-* vmlinuz
cp "$root"/boot/initrd.img-* initrd
# QEMU boots those copies, and installing dmsetup would otherwise spend minutes
# of emulated time on an initrd that is never used.
echo update_initramfs=no >>"$root/etc/initramfs-tools/update-initramfs.conf"
