import numpy as np
import pandas as pd
import pytest

from outfold.columns.texts import bag_of
from outfold.tables.reading import read_table
from table_files import learned

WORDS = {
    "Hindi": "खाना अच्छा बहुत कमरा गंदा लोग थाली बढ़िया",
    "Tamil": "உணவு நல்ல மிகவும் அறை மோசம் மக்கள் இன்று கடை",
    "Arabic with vowels": "طَعَام جَيِّد غُرْفَة سَيِّئ نَاس يَوْم كَبِير مَطْعَم",
    "Thai": "อาหาร ดี มาก ห้อง แย่ คน วันนี้ ร้าน",
    "Lao": "ອາຫານ ດີ ຫຼາຍ ຫ້ອງ ບໍ່ ຄົນ ມື້ນີ້ ຮ້ານ",
    "Khmer": "អាហារ ល្អ ណាស់ បន្ទប់ អាក្រក់ មនុស្ស ថ្ងៃនេះ ហាង",
    "Burmese": "အစားအစာ ကောင်း အရမ်း အခန်း ဆိုး လူ ဒီနေ့ ဆိုင်",
    "Chinese": "食物 很好 非常 房间 糟糕 人们 今天 商店",
}


def bag(cells, **options):
    return bag_of(read_table(pd.DataFrame({"x": cells})).labels("x"), 0, **options)


@pytest.mark.parametrize("script", WORDS)
def test_prose_is_text_in_any_script_and_its_words_are_terms(script):
    words, rng = WORDS[script].split(), np.random.default_rng(0)
    space = "" if script in ("Thai", "Lao", "Khmer", "Burmese", "Chinese") else " "
    cells = [space.join(rng.choice(words, 6)) for _ in range(100)]
    assert learned(pd.DataFrame({"x": cells}))[0].kind == "text"
    word = set(bag([words[1]])[0].terms)
    for cell in cells[:20]:
        assert (word <= set(bag([cell])[0].terms)) == (words[1] in cell)


def test_a_model_without_clusters_splits_text_as_it_was_trained_to():
    assert bag(["ดีมาก", "ល្អណាស់"], clusters=False)[1].tolist() == [5, 1]
    assert bag(["ดีมาก", "ល្អណាស់"])[1].tolist() == [4, 4]
