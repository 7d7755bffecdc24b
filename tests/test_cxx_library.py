"""Which row of the tables each part of the C++ libraries falls under."""

import pytest
from analysing import built_in_rules

STRING = "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE"
LIBCXX_STREAM = "_ZNSt3__113basic_istreamIcNS_11char_traitsIcEEE"


@pytest.mark.parametrize(
    ("symbol", "stem"),
    [
        ("_ZNSirsERi", "<input>"),
        ("_ZNSi10_M_extractImEERSiRT_", "<input>"),
        ("_ZNSirsERd", "<float input>"),
        ("_ZNSi10_M_extractIfEERSiRT_", "<float input>"),
        (f"{LIBCXX_STREAM}rsERd", "<float input>"),
        ("_ZNSt13basic_istreamIwSt11char_traitsIwEErsERd", "<other float input>"),
        (
            "_ZStrsIdcSt11char_traitsIcEERSt13basic_istreamIT0_T1_ES6_RSt7complexIT_E",
            "<other float input>",
        ),
        ("_ZNSi4readEPcl", "<raw input>"),
        (f"{LIBCXX_STREAM}4readEPcl", "<raw input>"),
        (
            "_ZSt7getlineIcSt11char_traitsIcESaIcEERSt13basic_istreamIT_T0_ES7_RNSt7__cxx1112basic_stringIS4_S5_T1_EES4_",
            "<libstdc++ input string>",
        ),
        (f"_Z{STRING}9_M_appendEPKcm", "<string edit>"),
        (f"_Z{STRING}9_M_createERmm", "<string block>"),
        (f"_Z{STRING}9_M_assignERKS4_", "<libstdc++ string>"),
        (f"_ZNK{STRING[1:]}4findEcm", "<string query>"),
        (f"_ZNK{STRING[1:]}6substrEmm", "<libstdc++ string>"),
        (f"_ZNK{STRING[1:]}4copyEPcmm", "<bytes out>"),
        (f"_Z{STRING}4swapERS4_", "<string swap>"),
        ("_ZNSi7getlineEPclc", "<text input>"),
        ("_ZNSt15basic_streambufIcSt11char_traitsIcEE6xsgetnEPcl", "<buffer input>"),
        ("_ZNKSt5ctypeIcE10do_toupperEPcPKc", "<translation>"),
        ("_ZNKSt5ctypeIcE13_M_widen_initEv", "<facet>"),
        ("_ZNKSs6substrEmm", "<libstdc++ string>"),
        ("_ZNSt10filesystem7__cxx114path14_M_split_cmptsEv", "<libstdc++ string>"),
        ("_ZNKSt10filesystem7__cxx114path11parent_pathEv", "<file system>"),
        ("_ZSt20__throw_out_of_rangePKc", "<throw>"),
        ("_ZSt20__throw_length_errorPKc", "<exhaustion>"),
        ("_ZNSt13runtime_errorC1EPKc", "<exception>"),
        ("_ZNSt3pmr15memory_resource8allocateEmm", "<pool allocate>"),
        ("_ZNSt3pmr20get_default_resourceEv", "<pool query>"),
        ("_ZNSt3pmr28unsynchronized_pool_resourceD1Ev", "<pool>"),
        ("_ZNSt3__15mutex4lockEv", "<lock>"),
        (
            "_ZNSt3__14stodERKNS_12basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEEEPm",
            "<parse>",
        ),
    ],
)
def test_the_most_particular_pattern_wins(symbol, stem):
    assert built_in_rules().stem(symbol) == stem
