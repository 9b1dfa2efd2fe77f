package cbr;

import static cbr.Values.invalid;
import static cbr.Values.number;
import static cbr.Values.read;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.*;

/** The cases of a model that learns. They are kept in the metadata, which is the save file. */
final class Memory {
  /** A row of the input `experience`: solution, count, wins, outcomes and age. */
  static final int EXPERIENCE_WIDTH = 5;
  private static final int ID_CHARACTERS = 1000;

  private record Encoded(float[] row, Float solution) {}

  private final About about;
  private final Encoder encoder;
  private final Set<String> taken;
  private float[] cases;
  private float[] experience;

  Memory(About about, Encoder encoder) {
    this.about = about;
    this.encoder = encoder;
    taken = new HashSet<>(about.ids);
    cases = flat(about.cases, about.columns);
  }

  private static float[] flat(List<Float[]> rows, int width) {
    float[] numbers = new float[rows.size() * width];
    for (int row = 0; row < rows.size(); row++) {
      int at = row * width;
      for (Float number : rows.get(row)) numbers[at++] = number == null ? Float.NaN : number;
    }
    return numbers;
  }

  /** The input `cases`. */
  float[] cases() {
    return cases;
  }

  /** The input `experience`. A new case can change every age. */
  float[] experience() {
    if (experience != null) return experience;
    experience = flat(about.experience, EXPERIENCE_WIDTH);
    double now = latest();
    for (int row = 0; row < about.times.size(); row++) {
      Double time = about.times.get(row);
      if (time != null) experience[(row + 1) * EXPERIENCE_WIDTH - 1] = (float) (now - time);
    }
    return experience;
  }

  private double latest() {
    return about.times.stream().filter(Objects::nonNull).mapToDouble(x -> x).max().orElse(0);
  }

  void learn(String id, Map<String, ?> given, Object chosen, Double reward, Double propensity) {
    read("The id", id, Memory::key);
    if (taken.contains(id)) throw invalid("The id " + id + " is taken. Give each case its own.");
    Object solution = chosen == null ? null : read("The solution", chosen, this::solution);
    float won = reward == null ? 0 : read("The reward", reward, this::scaled);
    Map<String, Object> record = record(id, given, solution, reward, propensity);
    Object stamp = record.get(about.record.time);
    Double time = stamp == null ? null : read(about.record.time, stamp, this::instant);
    Encoded encoded = encoder.allOrNothing(() -> new Encoded(
        encoder.row(record, true),
        solution == null ? null : read("The solution", solution, this::index)));

    // Nothing can fail from here on.
    if (stamp != null) about.dated = Values.isDate(stamp);
    about.only_forced.removeIf(at -> Objects.equals(at.floatValue(), encoded.solution));
    append(encoded.row);
    taken.add(id);
    about.ids.add(id);
    about.experience.add(new Float[] {encoded.solution, 1f, won, reward == null ? 0f : 1f});
    about.times.add(time);
    about.learned.add(record);
    while (about.learned.size() > about.capacity) dropOldest();
    experience = null;
  }

  private static String key(Object id) {
    String text = Values.spelling(id);
    if (Values.strip(text).isEmpty()) throw invalid("which is blank");
    if (text.length() > ID_CHARACTERS) throw invalid("over " + ID_CHARACTERS + " characters long");
    return text;
  }

  private static double probability(Object value) {
    double chance = number(value);
    if (chance <= 0 || chance > 1) throw invalid("not a probability above 0 and at most 1");
    return chance;
  }

  private Object solution(Object value) {
    if (about.record.solution == null) throw invalid("but the schema names no solution");
    return encoder.solution(value);
  }

  private Float index(Object solution) {
    if (about.advice == null) return null;
    if (about.advice.equals("estimate")) return (float) number(solution);
    return (float) encoder.solutions.of(solution, true);
  }

  /** A reward as a share of the range. */
  private float scaled(Object reward) {
    double worst = about.reward_range[0];
    double best = about.reward_range[1];
    double share = (number(reward) - worst) / (best - worst);
    if (share < 0 || share > 1) {
      throw invalid("not from " + Values.spelling(worst) + " to " + Values.spelling(best));
    }
    return (float) share;
  }

  /** The experience under the schema's field names, as `cbr add` reads it. */
  private Map<String, Object> record(
      String id, Map<String, ?> given, Object solution, Double reward, Double propensity) {
    About.Names names = about.record;
    Map<String, Object> record = new LinkedHashMap<>(Map.of(names.id, id));
    record.putAll(names.constants);
    for (Feature field : encoder.fields) {
      record.putIfAbsent(field.name, Values.valueAt(given, field.name));
    }
    if (solution != null && names.solution instanceof List) {
      ((Map<?, ?>) solution).forEach((name, value) -> record.put((String) name, value));
    } else if (solution != null) {
      record.put((String) names.solution, solution);
    }
    if (names.outcome != null) record.put(names.outcome, reward);
    else if (!record.containsKey("reward")) record.put("reward", reward);
    if (names.time != null) {
      Object time = Values.valueAt(given, names.time);
      record.put(names.time, time != null ? time : now());
    }
    if (names.propensity != null) {
      Object chance = propensity != null ? propensity : Values.valueAt(given, names.propensity);
      if (chance != null) {
        record.put(names.propensity, read("The propensity", chance, Memory::probability));
      }
    }
    record.values().removeIf(Objects::isNull);
    return record;
  }

  /** The time for a record that has none: the clock, or the next tick. */
  private Object now() {
    boolean isDateFeature = encoder.fields.stream()
        .anyMatch(field -> field.name.equals(about.record.time) && field.type.equals("date"));
    if (Objects.requireNonNullElse(about.dated, isDateFeature)) {
      return Instant.now().truncatedTo(ChronoUnit.MILLIS).toString();
    }
    return latest() + 1;
  }

  private double instant(Object time) {
    boolean isDate = Values.isDate(time);
    double instant = isDate ? Values.days(time) : number(time);
    if (about.dated == null || about.dated == isDate) return instant;
    throw invalid(isDate ? "a date, and the cases have ticks" : "a tick, and the cases have dates");
  }

  private void append(float[] row) {
    cases = Arrays.copyOf(cases, cases.length + row.length);
    System.arraycopy(row, 0, cases, cases.length - row.length, row.length);
    Float[] saved = new Float[row.length];
    Arrays.setAll(saved, at -> Float.isNaN(row[at]) ? null : Float.valueOf(row[at]));
    about.cases.add(saved);
  }

  /** Drops the oldest learned case. It follows the shipped cases, which stay. */
  private void dropOldest() {
    int row = about.ids.size() - about.learned.size();
    int end = (row + 1) * about.columns;
    System.arraycopy(cases, end, cases, end - about.columns, cases.length - end);
    cases = Arrays.copyOf(cases, cases.length - about.columns);
    taken.remove(about.ids.remove(row));
    about.cases.remove(row);
    about.experience.remove(row);
    about.times.remove(row);
    about.learned.remove(0);
  }
}
