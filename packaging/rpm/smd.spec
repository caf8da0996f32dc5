# For RHEL 9 and later and their rebuilds, with CRB and EPEL, and for Fedora.
Name:           smd
Version:        0.1.0
Release:        1%{?dist}
Summary:        InfiniBand subnet manager that fails over
License:        BSD-2-Clause
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  cmake >= 3.18
BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  python3 >= 3.9
BuildRequires:  protobuf-c-compiler
BuildRequires:  systemd-rpm-macros
BuildRequires:  uthash-devel
BuildRequires:  pkgconfig(jansson)
BuildRequires:  pkgconfig(libibmad)
BuildRequires:  pkgconfig(libibumad)
BuildRequires:  pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(gnutls)
BuildRequires:  pkgconfig(libsodium)
BuildRequires:  pkgconfig(libprotobuf-c)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libxxhash)
BuildRequires:  pkgconfig(libzmq)
BuildRequires:  pkgconfig(lmdb)
Requires(pre):  shadow-utils
# For kill, in the unit.
Requires:       util-linux-core
Recommends:     rdma-core
Suggests:       infiniband-diags
Suggests:       logrotate

%description
smd manages an InfiniBand subnet from two or more nodes. Standbys hold a
replica of the master's state, so that one of them can take over without
discovering the fabric again. It reads OpenSM's configuration files.

Installing this package does not start a subnet manager.

%prep
%setup -q

%build
%cmake -DCMAKE_INSTALL_SBINDIR=%{_sbindir}
%cmake_build

%install
%cmake_install
install -Dpm644 packaging/smd.conf %{buildroot}%{_sysconfdir}/smd/smd.conf
install -Dpm644 packaging/logrotate.conf %{buildroot}%{_sysconfdir}/logrotate.d/smd

%pre
getent group smd >/dev/null || groupadd --system smd

%post
%systemd_post smd.service

%preun
%systemd_preun smd.service

%postun
# No restart after an upgrade: only the operator knows when a master may restart.
%systemd_postun smd.service

%files
# Not the state directory, which is systemd's to make, and no package's to remove.
%license LICENSE
%doc %{_docdir}/smd/
%{_sbindir}/smd
%{_bindir}/smctl
%dir %{_sysconfdir}/smd
%config(noreplace) %{_sysconfdir}/smd/smd.conf
%dir %{_sysconfdir}/logrotate.d
%config(noreplace) %{_sysconfdir}/logrotate.d/smd
%{_unitdir}/smd.service
%{_sysusersdir}/smd.conf
%{_datadir}/smd/
%{_datadir}/bash-completion/
%{_mandir}/man1/smctl.1*
%{_mandir}/man5/smd.conf.5*
%{_mandir}/man8/smd.8*

%changelog
* Fri Dec 25 2026 The smd project <smd@example.org> - 0.1.0-1
- First release
