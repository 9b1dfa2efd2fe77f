package cbr;

import static cbr.Values.invalid;

import java.text.Normalizer;
import java.util.*;
import java.util.function.Supplier;

/** Turns records into a model's columns, and options into its input `legal`. */
final class Encoder {
  /** The option in each column, and the input `legal`. */
  record Legal(List<Object> options, float[] columns) {}

  /** The features, and then the fields that only rules read. */
  final List<Feature> fields = new ArrayList<>();
  final Index solutions;
  private final About about;

  Encoder(About about) {
    this.about = about;
    fields.addAll(about.features);
    fields.addAll(about.fields);
    solutions = new Index(about.solutions, this::label);
  }

  /** A solution may be any JSON. The order of a mapping's keys and its nulls make no difference. */
  private String label(Object value) {
    if (value == null) return "null";
    if (value instanceof List<?> items) return items.stream().map(this::label).toList().toString();
    if (value instanceof Map<?, ?> named) {
      Map<String, String> parts = new TreeMap<>();
      named.forEach((name, inner) -> {
        if (inner != null) parts.put(label(name), label(inner));
      });
      return parts.toString();
    }
    if (!about.case_sensitive) return About.GSON.toJson(Values.category(value));
    String composed = Normalizer.normalize(Values.spelling(value), Normalizer.Form.NFC);
    return About.GSON.toJson(Values.strip(composed));
  }

  /** A record as a row of the model. Fields that the model does not read are passed over. */
  float[] row(Map<String, ?> record, boolean grow) {
    float[] row = new float[about.columns];
    Arrays.fill(row, Float.NaN);
    for (Feature field : fields) {
      Object value = Values.valueAt(record, field.name);
      if (value == null) continue;
      float[] columns = Values.read(field.name, value, given -> field.columns(given, grow));
      System.arraycopy(columns, 0, row, field.at, field.width);
    }
    return row;
  }

  /** A solution of several fields is a mapping, or a list in their order. */
  Object solution(Object value) {
    if (value == null) throw invalid("which is no solution");
    if (!(about.record.solution instanceof List<?> names)) return value;
    if (value instanceof List<?> items && items.size() == names.size()) {
      Map<Object, Object> named = new LinkedHashMap<>();
      for (int at = 0; at < names.size(); at++) named.put(names.get(at), items.get(at));
      return named;
    }
    if (value instanceof Map<?, ?> named && names.containsAll(named.keySet())) return value;
    throw invalid("not made of the solution's fields, " + names);
  }

  /** Options that the model does not know follow its solutions. */
  Legal legal(Collection<?> among) {
    List<Object> options = new ArrayList<>(about.solutions);
    int known = options.size();
    float[] legal = new float[known + (among == null ? 0 : among.size())];
    if (among == null) {
      Arrays.fill(legal, 1);
      for (int at : about.only_forced) legal[at] = 0.5f;
      return new Legal(options, legal);
    }
    Index unknown = new Index(new ArrayList<>(), this::label);
    for (Object option : among) {
      int column = Values.read("An option", Values.plain(option), given -> {
        Object solution = solution(given);
        int at = solutions.of(solution, false);
        return at >= 0 ? at : known + unknown.of(solution, true);
      });
      if (column == options.size()) options.add(option);
      options.set(column, option);
      legal[column] = 1;
    }
    return new Legal(options, Arrays.copyOf(legal, options.size()));
  }

  /** Runs `encode`. If it throws, the names that it added are taken out again. */
  <T> T allOrNothing(Supplier<T> encode) {
    Map<Index, Integer> sizes = new HashMap<>(Map.of(solutions, solutions.list.size()));
    for (Feature field : fields) sizes.put(field.index(), field.index().list.size());
    try {
      return encode.get();
    } catch (RuntimeException error) {
      sizes.forEach(Index::truncate);
      throw error;
    }
  }
}
