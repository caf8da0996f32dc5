#!/usr/bin/env bash
# build.sh RELEASE FOLDER: makes there what a guest boots, from Debian's kernel of that release,
# whose headers must be installed. No kernel is installed, and no module loaded.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

release=$1
out=$(readlink -m "$2")
here=$(dirname "$(readlink -f "$0")")
unpacked=$out/$release

# QEMU boots the ELF inside the image directly, which spares the guest half a minute of unpacking.
extract_elf() {
    local start
    start=$(LC_ALL=C grep -aboP '\xfd7zXZ\x00' "$1" | awk -F: 'NR == 1 {print $1}')
    xz --decompress --single-stream < <(tail -c "+$((start + 1))" "$1")
}

fetch() (
    rm -rf "${out:?}"/*
    mkdir -p "$unpacked.new"
    cd "$unpacked.new"
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download "linux-image-$release" busybox-static
    for package in *.deb; do
        dpkg-deb --extract "$package" .
        rm "$package"
    done
    rm -r lib/modules/*/kernel/{sound,drivers/{gpu,media,net/{ethernet,wireless},scsi}}
    depmod -b . "$release"
    extract_elf "boot/vmlinuz-$release" >"$out/vmlinux"
    ln -s "$release/lib/modules" "$out/modules"
    mv "$unpacked.new" "$unpacked"
)

build_module() {
    mkdir -p "$out/module"
    cp -pu "$here"/../module/* "$out/module/"
    make -s -C "/usr/src/linux-headers-$release" M="$out/module" modules 2>&1 |
        sed '/^Skipping BTF generation/d'
    strip -g -o "$out/modules/$release/softib.ko" "$out/module/softib.ko"
}

# Holds only what it takes to reach the host's files.
build_initramfs() (
    rm -rf "$out/initramfs"
    mkdir -p "$out/initramfs"/{modules,etc}
    cd "$out/initramfs"
    modprobe -d "$unpacked" -S "$release" --show-depends --all \
        virtio_pci virtio_console 9pnet_virtio 9p overlay |
        awk '$1 == "insmod" && !seen[$2]++ {print $2}' | cat -n | while read -r order module; do
        cp "$module" "modules/$((100 + order)).ko"
    done
    cp "$unpacked/bin/busybox" "$here"/{init,shell.sh} .
    cp -a /etc/ld.so.cache /etc/alternatives etc/
    find . | cpio --create --format newc --owner 0:0 --quiet >"$out/initrd.new"
    mv "$out/initrd.new" "$out/initrd"
)

[[ -d $unpacked ]] || fetch
build_module
build_initramfs
