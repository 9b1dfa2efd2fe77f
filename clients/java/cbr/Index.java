package cbr;

import java.util.*;
import java.util.function.Function;

/** The places of a list's values. Values with the same label have the same place. */
final class Index {
  final List<Object> list;
  final Function<Object, String> label;
  private final Map<String, Integer> places = new HashMap<>();

  Index(List<Object> list, Function<Object, String> label) {
    this.list = list;
    this.label = label;
    for (int at = 0; at < list.size(); at++) places.put(label.apply(list.get(at)), at);
  }

  /** The value's place, or -1. With `grow`, a new value is appended to the list. */
  int of(Object value, boolean grow) {
    String key = label.apply(value);
    if (grow && !places.containsKey(key)) {
      places.put(key, list.size());
      list.add(value);
    }
    return places.getOrDefault(key, -1);
  }

  void truncate(int size) {
    while (list.size() > size) places.remove(label.apply(list.remove(list.size() - 1)));
  }
}
