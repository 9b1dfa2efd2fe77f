package cbr;

import static cbr.Values.invalid;
import static cbr.Values.number;

import java.util.*;

/** A feature, or a field that only rules read, and how its values become columns. */
final class Feature {
  String name;
  String type;
  int at;
  int width;
  Boolean case_sensitive;
  Boolean letters;
  List<Object> categories;
  List<List<Integer>> shapes;
  List<String> unseen;
  private transient Index index;

  Index index() {
    if (index == null) index = new Index(categories == null ? List.of() : categories, this::label);
    return index;
  }

  /** Text that is equal for two values just when the engine takes them for one. */
  private String label(Object value) {
    if (value == null && type.equals("grid")) return null; // An empty square.
    if (type.equals("boolean")) return Values.bool(value);
    if (Boolean.TRUE.equals(case_sensitive)) return Values.spelling(value);
    boolean hasTruths = !type.equals("text") && !type.equals("grid");
    return hasTruths ? Values.category(value) : Values.normalised(value);
  }

  float[] columns(Object value, boolean grow) {
    return switch (type) {
      case "numeric" -> new float[] {(float) number(value)};
      case "date" -> new float[] {(float) Values.days(value)};
      case "position" -> position(value);
      case "tags", "bag" -> counts(value, grow);
      case "grid" -> grid(value, grow);
      default -> new float[] {index().of(value, grow)};
    };
  }

  private static float[] position(Object value) {
    if (value instanceof Map<?, ?> given) {
      Map<String, Object> axes = new HashMap<>();
      given.forEach((name, axis) -> axes.put(Values.normalised(name), axis));
      axes.values().removeIf(Objects::isNull);
      if (axes.containsKey("x") && (axes.containsKey("y") || axes.containsKey("z"))) {
        value = List.of(axes.get("x"), axes.getOrDefault("y", 0), axes.getOrDefault("z", 0));
      }
    }
    if (!(value instanceof List<?> axes) || axes.size() < 2 || axes.size() > 3) {
      throw invalid("not a position such as [x, y] or [x, y, z]");
    }
    float[] columns = new float[3];
    for (int axis = 0; axis < axes.size(); axis++) columns[axis] = (float) number(axes.get(axis));
    return columns;
  }

  private static double count(Object given) {
    if (given == null) return Double.NaN;
    double count = given instanceof Boolean flag ? (flag ? 1 : 0) : number(given);
    if (count < 0 || count > 1e15) throw invalid("with a count that is not from 0 to 1e15");
    return count;
  }

  /** Each name's count, by its label. NaN is a count that is not known. */
  private Map<String, Double> tally(Object value) {
    Map<String, Double> counts = new LinkedHashMap<>();
    boolean isBag = type.equals("bag");
    if (isBag && value instanceof Map<?, ?> named) {
      named.forEach((name, given) -> counts.merge(label(name), count(given), Double::sum));
      return counts;
    }
    if (!(value instanceof List<?> names)) throw invalid("not a list");
    for (Object name : names) {
      if (name == null || name instanceof List || name instanceof Map) {
        throw invalid("not a list of names");
      }
      counts.merge(label(name), 1.0, isBag ? Double::sum : Double::max);
    }
    return counts;
  }

  /** The first column counts the names that have no column of their own. */
  private float[] counts(Object value, boolean grow) {
    float[] columns = new float[width];
    tally(value).forEach((label, count) -> {
      if (count == 0) return;
      int column = index().of(label, grow) + 1;
      if (column >= width) throw invalid("and the model has no room for more names");
      if (column > 0 || !count.isNaN()) columns[column] += count;
    });
    return columns;
  }

  private record Grid(List<Integer> shape, List<Object> cells) {}

  private static Object split(Object cell) {
    if (!(cell instanceof String text)) return cell;
    return text.codePoints().mapToObj(Character::toString).toList();
  }

  private static int size(Object cell) {
    return cell instanceof List<?> row ? row.size() : -1;
  }

  /** A grid's shape, and its cells row by row. With `letters`, a text is a row. */
  private Grid flattened(Object value) {
    List<Integer> shape = new ArrayList<>();
    List<Object> cells = List.of(value);
    boolean maySplit = letters;
    while (!cells.isEmpty()) {
      boolean areLetters = shape.size() > 1
          && cells.stream().allMatch(cell -> cell instanceof String && size(split(cell)) == 1);
      if (maySplit && !areLetters) {
        maySplit = !(cells.get(0) instanceof String);
        cells = cells.stream().map(Feature::split).toList();
      }
      int size = size(cells.get(0));
      if (cells.stream().anyMatch(cell -> size(cell) != size)) throw invalid("a ragged grid");
      if (size < 0) break;
      shape.add(size);
      cells = cells.stream().<Object>flatMap(row -> ((List<?>) row).stream()).toList();
    }
    if (shape.isEmpty() || cells.isEmpty()) throw invalid("not a grid");
    return new Grid(shape, cells);
  }

  /** The first column says which shape the grid has. Its cells follow, with NaN where unseen. */
  private float[] grid(Object value, boolean grow) {
    Grid grid = flattened(value);
    float[] columns = new float[width];
    Arrays.fill(columns, Float.NaN);
    columns[0] = shapes.indexOf(grid.shape);
    if (grow && columns[0] < 0) throw invalid("a grid of a shape that the model lacks");
    for (int place = 0; place < grid.cells.size(); place++) {
      Object cell = grid.cells.get(place);
      boolean isSeen = !unseen.contains(label(cell));
      if (isSeen && columns[0] >= 0) columns[place + 1] = index().of(cell, grow);
    }
    return columns;
  }
}
