import pytest

from bot.language.masking import mask_secrets


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("my password is butterfly", "my password is [hidden]"),
        ("my password is enchanted and it fails", "my password is [hidden] and it fails"),
        ("the password was lightning.", "the password was [hidden]."),
        ("my passphrase is purple horse battery", "my passphrase is [hidden]"),
        ("password - Hunter2!", "password - [hidden]"),
        ("pass: hunter2", "pass: [hidden]"),
        ("pw=hunter2", "pw=[hidden]"),
        ("password hunter2", "password [hidden]"),
        ("帳密是 ken / abc12345", "帳密是 ken / [hidden]"),
        ("my login is ken/abc12345", "my login is ken/[hidden]"),
        ("我的密碼是abc12345", "我的密碼是[hidden]"),
        ("I changed my password from tulip to Maple99", "I changed my password from [hidden] to [hidden]"),
        ("密碼從 abc123 改成 xyz789", "密碼從 [hidden] 改成 [hidden]"),
        ("my PIN is 4821", "my PIN is [hidden]"),
        ("exp 12/27 4111 1111 1111 1111", "exp 12/27 [hidden]"),
        ("4111 1111 1111 1111 12/27", "[hidden] 12/27"),
        ("123 4111111111111111", "123 [hidden]"),
        ("4111 - 1111 - 1111 - 1111", "[hidden]"),
        ("4111/1111/1111/1111", "[hidden]"),
        ("4111\t1111\t1111\t1111", "[hidden]"),
        ("4111\r\n1111\r\n1111\r\n1111", "[hidden]"),
        ("４１１１　１１１１　１１１１　１１１１", "[hidden]"),
        ("3782 822463 10005", "[hidden]"),
        ("my card is 4111 1111 1111 1112", "my card is [hidden]"),
        ("for my order 4111 1111 1111 1111 was charged", "for my order [hidden] was charged"),
    ],
)
def test_a_secret_is_masked(text, masked):
    assert mask_secrets(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "9400 1118 9922 3456 7890 12",
        "tracking number 4111 1111 1111 1111",
        "IMEI 490154203237518",
        "my phone shows 356938035643809",
        "order 202-1234567-1234567",
        "GB29 NWBK 6016 1331 9268 19",
        "I can't reset my password, my phone is 0912345678",
        "the PIN is optional",
        "my password is wrong",
        "my password is not working",
        "my password is expiring in 30 days",
        "I need to change my password to something else",
        "I reset my password to get back in",
        "my day pass is expired",
        "密碼忘了，我的電話是0912345678",
    ],
)
def test_what_support_needs_is_kept(text):
    assert mask_secrets(text) == text
