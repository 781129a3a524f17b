//go:build lab

package e2e

import (
	"regexp"
	"testing"

	"sbx/internal/testkit"
	"sbx/internal/vm"
)

const applyOnPool = applyQuickly + " --accept hide"

var storageBlock = regexp.MustCompile(`storage \{[^}]*`)

func withStorage(t *testing.T, settings string) {
	put(t, configPath, storageBlock.ReplaceAllString(hostConfig(machine.Kata), "storage {\n"+settings+"\n"))
}

// usable has a container write to the pool, and gives it a name under which it is found again after a reboot.
func usable(t *testing.T, name string) {
	t.Helper()
	sh(t, "sbx audit; "+importBusybox+"box; docker run --name "+name+" box /busybox sh -c 'echo run >>/count; /busybox cat /count'")
}

func survivesReboot(t *testing.T, name string) {
	t.Helper()
	restartHost(t)
	testkit.Equal(t, "what the container had written", sh(t, "sbx plan --detailed-exitcode >&2; docker start -a "+name), "run\nrun")
}

func poolInFiles(t *testing.T) {
	usedHost(t, "{}", "")
	withStorage(t, "size = \"1GiB\"\ncontainer_disk = \"1GiB\"")
	sh(t, applyOnPool)
	usable(t, "keeper")

	sh(t, "docker run --name most box /busybox dd if=/dev/zero of=/big bs=1M conv=fsync count=830")
	contains(t, sh(t, "sbx audit | grep pool.health"), "warn")
	try(t, "docker run --name rest box /busybox dd if=/dev/zero of=/big bs=1M conv=fsync count=300")
	contains(t, exits(t, 3, "sbx audit").Stdout+sh(t, "sbx status"), "out_of_data_space")
	sh(t, "docker rm most rest; timeout 60 sh -c 'until sbx audit; do :; done'")
	usable(t, "afterwards")

	withStorage(t, "size = \"3GiB\"\ncontainer_disk = \"1GiB\"")
	contains(t, sh(t, "docker run -d --name live box /busybox sleep 3000; "+applyQuickly+"; sbx status; docker exec live /busybox echo alive; docker rm -f live"), "of 3GiB used", "alive")
	contains(t, sh(t, "fallocate -l $(($(df -B1 --output=avail / | tail -1) - 1000000000)) /filler; sbx status; rm /filler"), "the filesystem beneath has room for only")
	withStorage(t, "size = \"2GiB\"")
	refuses(t, "sbx plan", "cannot shrink")
	withStorage(t, "device = \""+vm.SpareDisk+"\"")
	refuses(t, "sbx plan", "does not move a pool")
	withStorage(t, "")

	sh(t, "mv /var/lib/sbx/pool/metadata /root/")
	restartHost(t)
	exits(t, 1, "systemctl start docker")
	contains(t, sh(t, "journalctl -b -u sbx-pool; systemctl is-active docker containerd || true"), "is missing or blank", "never formats", "inactive\ninactive")
	refuses(t, applyQuickly, "never formats")
	testkit.Equal(t, "what the container had written", sh(t, "test ! -e /var/lib/sbx/pool/metadata; mv /root/metadata /var/lib/sbx/pool/; "+applyQuickly+" >&2; docker start -a keeper"), "run\nrun")

	// With the pool gone for good, the way out that the message names has to work, and the image with it.
	sh(t, "systemctl stop docker.socket docker containerd sbx-pool; dmsetup remove_all; losetup -D; rm /var/lib/sbx/pool/data")
	refuses(t, applyQuickly, "run sbx destroy")
	withStorage(t, "size = \"2GiB\"")
	testkit.Equal(t, "a container of the old image", sh(t, destroyAll+" >&2; "+applyOnPool+" >&2; docker run --rm box /busybox echo ran"), "ran")
}

func poolOnDevice(t *testing.T) {
	usedHost(t, "{}", "")
	before := sh(t, wholeState)
	withStorage(t, `device = "/dev/vda"`)
	refuses(t, applyOnPool+",erase", "the system disk")

	withStorage(t, "device = \""+vm.SpareDisk+"\"\ncontainer_disk = \"1GiB\"")
	refuses(t, "mkfs.ext4 -qF "+vm.SpareDisk+" 64M; mount "+vm.SpareDisk+" /mnt; touch /mnt/theirs; "+applyOnPool+",erase", "in use", "mounted at /mnt")
	refuses(t, "umount /mnt; dmsetup create theirs --table '0 8 linear "+vm.SpareDisk+" 0'; "+applyOnPool+",erase", "/dev/mapper/theirs holds it")
	refuses(t, "dmsetup remove theirs; echo UUID=$(blkid -o value -s UUID /dev/vdb) /mnt ext4 defaults 0 2 >>/etc/fstab; "+applyOnPool+",erase", "/etc/fstab names")
	refuses(t, "sed -i '$d' /etc/fstab; "+applyOnPool, "the signature of ext4", "--accept erase")
	sh(t, "mount -r "+vm.SpareDisk+" /mnt; test -e /mnt/theirs; umount /mnt")
	const partitionTable = `printf '\0\0\0\0\203\0\0\0\0\10\0\0\0\10\0\0' | dd of=/dev/vdb bs=1 seek=446; printf '\125\252' | dd of=/dev/vdb bs=1 seek=510 conv=fsync`
	refuses(t, "dd if=/dev/zero of=/dev/vdb bs=4k count=1; "+partitionTable+"; partx --update /dev/vdb; udevadm settle; "+applyOnPool, "the partition /dev/vdb1", "--accept erase")

	sh(t, applyOnPool+",erase; test ! -e /dev/vdb1")
	usable(t, "keeper")
	survivesReboot(t, "keeper")
	launches(t)
	sh(t, destroyAll)
	sameState(t, before)
	testkit.Equal(t, "the disk needs erasing again", regexp.MustCompile("erase").MatchString(sh(t, "sbx plan")), false)
}

// launches has the host judge a real guest's disk, on a pool of another name or over other devices.
func launches(t *testing.T) {
	t.Helper()
	if !machine.Kata.StandIn {
		contains(t, sh(t, "sbx verify"), "Verdict: PASS")
	}
}

func poolInGroup(t *testing.T) {
	usedHost(t, "{}", "")
	group := func(size string) {
		withStorage(t, "volume_group = \"lab-vg\"\ncontainer_disk = \"1GiB\"\nsize = \""+size+"\"")
	}
	group("4GiB")
	refuses(t, "sbx plan", "lab-vg", "vgcreate")
	before := sh(t, "vgcreate -y lab-vg "+vm.SpareDisk+" >&2; lvcreate -y -n theirs -L 8m lab-vg >&2; "+wholeState)
	group("40GiB")
	refuses(t, "sbx plan", "lower storage.size")

	group("4GiB")
	contains(t, sh(t, applyOnPool+"; lvs -o lv_name,segtype lab-vg"), "sbxpool thin-pool")
	usable(t, "keeper")
	group("5GiB")
	contains(t, sh(t, "docker run -d --name live box /busybox sleep 3000; "+applyQuickly+"; sbx status; docker exec live /busybox echo alive; docker rm -f live"), "of 5GiB used", "alive")
	contains(t, exits(t, 3, "lvchange --zero n lab-vg/sbxpool; sbx audit").Stdout, "skip_block_zeroing")
	sh(t, applyQuickly)
	survivesReboot(t, "keeper")
	launches(t)
	group("4GiB")
	refuses(t, "sbx plan", "cannot shrink")

	group("5GiB")
	sh(t, "systemctl stop docker.socket docker containerd sbx-pool; dmsetup ls | grep -o '^[^[:space:]]*-snap-[0-9]*' | xargs -r dmsetup remove; dmsetup remove lab--vg-sbxpool; "+
		"dd if=/dev/zero of=/dev/mapper/lab--vg-sbxpool_tmeta bs=4k count=1 conv=fsync; lvchange -an lab-vg; lvchange -ay lab-vg/theirs")
	exits(t, 1, "systemctl start docker")
	contains(t, sh(t, "journalctl -b -u sbx-pool"), "lab-vg is missing or blank")
	refuses(t, applyQuickly, "never formats")
	sh(t, destroyAll)
	sameState(t, before)
}
