from outfold_tasks.errors import InputError


def test_hiding_a_password_keeps_the_cause_and_the_remedy():
    remedy = "refused the password. Write it as redis://:PASSWORD@HOST:6379/0."
    assert str(InputError(f"redis://db:6379/0 {remedy}")) == f"redis://db:6379/0 {remedy}"
    assert str(InputError(f"redis://:a b@c@db/0 {remedy}")) == f"redis://***@db/0 {remedy}"
