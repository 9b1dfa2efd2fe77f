package cbr;

import java.math.BigDecimal;
import java.text.Normalizer;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.util.*;

/** A feature as a model's metadata has it, and how its values become columns. */
final class Feature {
  String name, type;
  int at, width;
  boolean case_sensitive, letters;
  List<Object> categories = new ArrayList<>();
  List<List<Integer>> shapes;
  List<String> unseen;
  private final transient Map<String, Integer> places = new HashMap<>();
  private transient int indexed;

  /** Text that is equal for two values just when the engine takes them for one. */
  private String label(Object value) {
    if (value == null) return null;
    if (value instanceof Collection<?> items) return items.stream().map(this::label).toList().toString();
    if (value instanceof Map<?, ?> fields) {
      var parts = new TreeMap<String, String>();
      fields.forEach((key, inner) -> parts.compute(label(key), (a, b) -> label(inner)));
      return parts.toString();
    }
    String text = value.toString();
    if (value instanceof Number) text = new BigDecimal(text).stripTrailingZeros().toPlainString();
    if (case_sensitive) return text;
    text = Normalizer.normalize(text, Normalizer.Form.NFKC).strip().toLowerCase(Locale.ROOT).replace("\u00df", "ss").replace('\u03c2', '\u03c3');
    if ("text".equals(type) || "grid".equals(type)) return text;
    boolean digits = "boolean".equals(type);
    if (text.equals("yes") || digits && text.equals("1")) return "true";
    return text.equals("no") || digits && text.equals("0") ? "false" : text;
  }

  int index(Object value, boolean grow) {
    for (; indexed < categories.size(); indexed++) places.put(label(categories.get(indexed)), indexed);
    int found = places.getOrDefault(label(value), -1);
    return found < 0 && grow && categories.add(value) ? categories.size() - 1 : found;
  }

  static double number(Object value) {
    double found = value instanceof Number x ? x.doubleValue() : new BigDecimal(String.valueOf(value).strip()).doubleValue();
    if (!Float.isFinite((float) found)) throw new IllegalArgumentException("not a finite number");
    return found;
  }

  private static double days(Object value) {
    String text = value.toString().strip().replace(' ', 'T').replaceFirst("(T.*[+-]\\d\\d)(\\d\\d)$", "$1:$2");
    var time = DateTimeFormatter.ISO_DATE_TIME.parseBest(text.contains("T") ? text : text + "T00:00", Instant::from, LocalDateTime::from);
    return (time instanceof LocalDateTime local ? local.toInstant(ZoneOffset.UTC) : (Instant) time).toEpochMilli() / 864e5;
  }

  /** Writes the record's value into its columns of the row, which start as NaN. */
  void encode(Map<String, ?> record, float[] row, boolean grow) {
    Object value = record;
    for (String part : name.split("\\.")) {
      if (value instanceof List<?> list && part.matches("\\d{1,9}")) value = list.stream().skip(Integer.parseInt(part)).limit(1).filter(Objects::nonNull).findAny().orElse(null);
      else value = value instanceof Map<?, ?> fields ? fields.get(part) : null;
    }
    if (record.get(name) != null) value = record.get(name);
    if (value == null || value instanceof Number x && Double.isNaN(x.doubleValue())) return;
    try {
      switch (type) {
        case "numeric" -> row[at] = (float) number(value);
        case "date" -> row[at] = (float) days(value);
        case "position" -> position(value, row);
        case "tags", "bag" -> counts(value, row, grow);
        case "grid" -> grid(value, row, grow);
        default -> {
          if (value instanceof Collection || value instanceof Map) throw new IllegalArgumentException("not a single value");
          if (type.equals("boolean") && index(value, false) < 0) throw new IllegalArgumentException("not true or false");
          row[at] = index(value, grow);
        }
      }
    } catch (IllegalArgumentException | DateTimeException | ClassCastException error) {
      throw new IllegalArgumentException(name + " is " + value + ", which does not fit its type, " + type + ": " + error.getMessage(), error);
    }
  }

  private void position(Object value, float[] row) {
    List<?> axes = value instanceof Map<?, ?> m ? Arrays.asList(m.get("x"), m.get("y"), m.get("z")) : (List<?>) value;
    if (axes.size() > 3 || axes.stream().filter(Objects::nonNull).count() < 2) throw new IllegalArgumentException("not 2 or 3 numbers");
    for (int i = 0; i < 3; i++) row[at + i] = i > 0 && (i == axes.size() || axes.get(i) == null) ? 0 : (float) number(axes.get(i));
  }

  private void counts(Object value, float[] row, boolean grow) {
    Map<String, Double> counts = new LinkedHashMap<>();
    if (value instanceof Map<?, ?> named && type.equals("bag")) {
      named.forEach((key, count) -> counts.merge(label(key), count == null ? Double.NaN : number(count), Double::sum));
    } else {
      for (Object key : (Collection<?>) value) {
        if (key == null || key instanceof Collection || key instanceof Map) throw new IllegalArgumentException("not a list of names");
        counts.merge(label(key), 1.0, type.equals("bag") ? Double::sum : Double::max);
      }
    }
    Arrays.fill(row, at, at + width, 0);
    counts.forEach((key, count) -> {
      if (count < 0) throw new IllegalArgumentException("a count is below 0");
      int column = index(key, grow && categories.size() < width - 1) + 1;
      if (grow && column == 0) throw new IllegalArgumentException("the model has no room for more names");
      if (column > 0 || !count.isNaN()) row[at + column] += count;
    });
  }

  private Object split(Object cell) {
    return letters && cell instanceof String text && text.codePointCount(0, text.length()) > 1 ? text.codePoints().mapToObj(Character::toString).toList() : cell;
  }

  private void grid(Object value, float[] row, boolean grow) {
    List<Integer> shape = new ArrayList<>();
    List<Object> cells = Collections.singletonList(split(value));
    while (!cells.isEmpty() && cells.get(0) instanceof List<?> first) {
      shape.add(first.size());
      if (cells.stream().anyMatch(x -> !(x instanceof List<?> each && each.size() == first.size()))) throw new IllegalArgumentException("it is ragged");
      cells = cells.stream().flatMap(x -> ((List<?>) x).stream()).map(this::split).toList();
    }
    row[at] = shapes.indexOf(shape);
    if (shape.isEmpty() || grow && row[at] < 0) throw new IllegalArgumentException("not one of the shapes " + shapes);
    for (int i = 0; row[at] >= 0 && i < cells.size(); i++) {
      if (!unseen.contains(label(cells.get(i)))) row[at + 1 + i] = index(cells.get(i), grow);
    }
  }
}
