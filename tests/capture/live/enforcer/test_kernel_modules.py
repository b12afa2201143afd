from capture.live.enforcer.kernel_modules import find_missing_modules


def test_modules_absent_from_both_indexes_are_missing(tmp_path):
    (tmp_path / "modules.builtin").write_text("kernel/net/nf_tables.ko\nkernel/net/nfnetlink_queue.ko\n")
    (tmp_path / "modules.dep").write_text("net/nft_reject_ipv4.ko.xz: net/x.ko.xz\nnet/nft_reject_ipv6.ko.zst:\n")
    assert find_missing_modules(tmp_path) == ["nft_compat", "xt_NFQUEUE", "xt_bpf"]


def test_no_module_is_missing_without_an_index(tmp_path):
    assert find_missing_modules(tmp_path) == []
