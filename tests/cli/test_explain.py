import json


def test_explain_names_the_users_row_and_gives_counts_but_no_time(fp4sub):
    arguments = "explain", "gemm", "--shape", "m: 64; n: 256; k: 512", "--set", "stages=3"
    (shape,) = json.loads(fp4sub(*arguments, "--json").stdout)["shapes"]
    assert (shape["row"], shape["catch_all"]) == ("configs/gemm.yaml:7", True)
    assert (shape["settings"]["stages"], shape["ctas"]) == (3, 2)
    assert shape["mma_flops"] == 2 * 64 * 256 * 512
    shown = fp4sub(*arguments).stdout
    assert "only the catch-all" in shown
    assert [line.split()[0] for line in shown.splitlines() if "µs" in line] == ["floor"]
