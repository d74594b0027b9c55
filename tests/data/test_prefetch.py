from netc.data.prefetch import Prefetch


def test_pauses_lose_no_item_and_the_end_arrives_in_turn():
    items, taken = Prefetch(iter(range(50))), []

    for item in items:
        taken.append(item)
        items.pause()

    assert taken == list(range(50))
