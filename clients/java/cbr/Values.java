package cbr;

import java.lang.reflect.Array;
import java.math.*;
import java.text.Normalizer;
import java.time.*;
import java.time.temporal.IsoFields;
import java.util.*;
import java.util.function.Function;
import java.util.regex.*;

/** Reads single values as the engine does in cbr/core/values.py. */
final class Values {
  private static final BigInteger EXACT_IN_JAVASCRIPT = BigInteger.TWO.pow(53);
  private static final Map<String, Boolean> TRUTHS =
      Map.of("true", true, "yes", true, "false", false, "no", false);
  private static final Pattern NUMBER =
      Pattern.compile("[+-]?(\\d+\\.?\\d*|\\.\\d+)([eE][+-]?\\d+)?");
  private static final Pattern DATE = Pattern.compile(
      "(\\d{4})(-?)(?:(\\d\\d)\\2(\\d\\d)|W(\\d\\d)(?:\\2(\\d))?)(?:.(.+))?", Pattern.DOTALL);
  private static final Pattern ZONED =
      Pattern.compile("([\\d:]+ ?|[\\d:]+[.,](?:\\d{6,} |\\d+))(?:Z|([+-])(.+))");
  private static final Pattern CLOCK =
      Pattern.compile("(\\d\\d)(?:(:?)(\\d\\d)(?:\\2(\\d\\d))?)?(?:[.,](\\d{1,6})\\d*)?");

  private Values() {}

  static IllegalArgumentException invalid(String why) {
    return new IllegalArgumentException(why);
  }

  /** Calls `reader` on a value, and names the field in any error. */
  static <T> T read(String name, Object value, Function<Object, T> reader) {
    try {
      return reader.apply(value);
    } catch (IllegalArgumentException error) {
      Object shown = value instanceof String ? "\"" + value + "\"" : value;
      String message = name + " is " + shown + ", " + error.getMessage() + ".";
      throw new IllegalArgumentException(message, error);
    }
  }

  /** A copy that JSON can hold. NaN is a missing value; an enum or a date becomes its text. */
  static Object plain(Object value) {
    if (value == null || value instanceof String || value instanceof Boolean) return value;
    if (value instanceof Number number) return plainNumber(number);
    if (value instanceof Enum<?> constant) return constant.name();
    if (value instanceof ZonedDateTime time) return time.toOffsetDateTime().toString();
    if (value instanceof Date time) return Instant.ofEpochMilli(time.getTime()).toString();
    if (value instanceof Collection<?> items) return items.stream().map(Values::plain).toList();
    if (value instanceof Map<?, ?> fields) {
      Map<String, Object> copy = new LinkedHashMap<>();
      fields.forEach((name, inner) -> copy.put(spelling(plain(name)), plain(inner)));
      return copy;
    }
    if (!value.getClass().isArray()) return value.toString();
    List<Object> items = new ArrayList<>();
    for (int at = 0; at < Array.getLength(value); at++) items.add(plain(Array.get(value, at)));
    return items;
  }

  /** A Long or a Double; or text, for a whole number that JavaScript would round. */
  private static Object plainNumber(Number number) {
    String text = number.toString(); // So that 0.1f stays 0.1.
    if (text.equals("NaN")) return null;
    if (!text.matches("-?\\d+")) return Double.valueOf(text);
    boolean isExact = new BigInteger(text).abs().compareTo(EXACT_IN_JAVASCRIPT) < 0;
    return isExact ? Long.valueOf(text) : text;
  }

  /** The value at a path such as "me.hp", or null. A flat field of that very name comes first. */
  static Object valueAt(Object holder, String path) {
    Object found = part(holder, path);
    int dot = path.indexOf('.');
    for (; found == null && holder != null && dot > 0; dot = path.indexOf('.', dot + 1)) {
      found = valueAt(plain(part(holder, path.substring(0, dot))), path.substring(dot + 1));
    }
    return plain(found);
  }

  private static Object part(Object holder, String name) {
    if (holder instanceof List<?> items && name.matches("\\d{1,9}")) {
      int at = Integer.parseInt(name);
      return at < items.size() ? items.get(at) : null;
    }
    return holder instanceof Map<?, ?> fields ? fields.get(name) : null;
  }

  /** Python's `strip`, which also takes spaces that do not break. */
  static String strip(String text) {
    int start = 0;
    int end = text.length();
    while (start < end && isSpace(text.charAt(start))) start++;
    while (start < end && isSpace(text.charAt(end - 1))) end--;
    return text.substring(start, end);
  }

  private static boolean isSpace(char letter) {
    return Character.isWhitespace(letter) || Character.isSpaceChar(letter) || letter == 0x85;
  }

  /** A scalar as exact text, the same for 7, 7.0 and "7". Numbers are written as by Python. */
  static String spelling(Object value) {
    if (value == null || value instanceof List || value instanceof Map) {
      throw invalid("not a single value");
    }
    if (!(value instanceof Double real)) return value.toString();
    if (!Double.isFinite(real)) throw invalid("not a finite number");
    BigDecimal exact = new BigDecimal(real);
    if (real == Math.rint(real)) return exact.toBigInteger().toString();
    BigDecimal shortest = shortest(exact);
    if (Math.abs(real) >= 1e-4) return shortest.toPlainString();
    int exponent = shortest.scale() - shortest.precision() + 1;
    String mantissa = shortest.movePointRight(exponent).toPlainString();
    return mantissa + (exponent < 10 ? "e-0" : "e-") + exponent;
  }

  /** The fewest digits that give the number back. For a power of two, they may lie above it. */
  private static BigDecimal shortest(BigDecimal exact) {
    for (int digits = 1; ; digits++) {
      for (RoundingMode mode : List.of(RoundingMode.HALF_EVEN, RoundingMode.UP)) {
        BigDecimal rounded = exact.round(new MathContext(digits, mode));
        if (rounded.doubleValue() == exact.doubleValue()) return rounded;
      }
    }
  }

  /** A scalar without its letter case, outer spaces and Unicode form. */
  static String normalised(Object value) {
    StringBuilder folded = new StringBuilder();
    String text = Normalizer.normalize(spelling(value), Normalizer.Form.NFKC);
    text.codePoints().forEach(letter -> folded.append(fold(Character.toString(letter))));
    return strip(Normalizer.normalize(folded, Normalizer.Form.NFKC));
  }

  /** Unicode's case folding. The way through upper case joins a sharp s with "ss", and so on. */
  private static String fold(String letter) {
    if (letter.equals("\u0131")) return letter; // The dotless i is not an i.
    return letter.toLowerCase(Locale.ROOT).toUpperCase(Locale.ROOT).toLowerCase(Locale.ROOT);
  }

  /** A normalised scalar, in which "yes" is true and "no" is false. */
  static String category(Object value) {
    String text = normalised(value);
    return TRUTHS.containsKey(text) ? TRUTHS.get(text).toString() : text;
  }

  static String bool(Object value) {
    return switch (category(value)) {
      case "true", "1" -> "true";
      case "false", "0" -> "false";
      default -> throw invalid("not true or false");
    };
  }

  static double number(Object value) {
    if (value instanceof String given) {
      StringBuilder ascii = new StringBuilder();
      for (int letter : strip(given).codePoints().toArray()) {
        boolean isDigit = Character.isDigit(letter);
        ascii.appendCodePoint(isDigit ? '0' + Character.digit(letter, 10) : letter);
      }
      String text = ascii.toString().replaceAll("(\\d)_(?=\\d)", "$1");
      if (NUMBER.matcher(text).matches()) return number(Double.valueOf(text));
    }
    if (!(value instanceof Number number)) throw invalid("not a number");
    if (!Float.isFinite(number.floatValue())) throw invalid("not a number that float32 holds");
    return number.doubleValue();
  }

  /** An ISO 8601 date as days since 1970, in UTC unless it is zoned. */
  static double days(Object value) {
    try {
      Matcher date = matched(DATE, value instanceof String text ? strip(text) : "");
      String time = Objects.requireNonNullElse(date.group(7), "00");
      Matcher zoned = ZONED.matcher(time);
      double east = 0;
      if (zoned.matches()) {
        time = zoned.group(1).strip();
        if (zoned.group(2) != null) east = seconds(zoned.group(3), true);
        if ("-".equals(zoned.group(2))) east = -east;
      }
      return day(date).toEpochDay() + (seconds(time, false) - east) / 86400;
    } catch (DateTimeException error) {
      throw invalid("not a date such as 2025-03-31");
    }
  }

  private static Matcher matched(Pattern pattern, String text) {
    Matcher matcher = pattern.matcher(text);
    if (!matcher.matches()) throw new DateTimeException(text);
    return matcher;
  }

  private static int group(Matcher matcher, int group, int otherwise) {
    return matcher.group(group) == null ? otherwise : Integer.parseInt(matcher.group(group));
  }

  private static LocalDate day(Matcher date) {
    int year = group(date, 1, 0);
    if (year == 0) throw new DateTimeException("There is no year 0.");
    if (date.group(5) == null) return LocalDate.of(year, group(date, 3, 0), group(date, 4, 0));
    // A year's first ISO week is the one with 4 January.
    LocalDate day = LocalDate.of(year, 1, 4)
        .plusWeeks(group(date, 5, 0) - 1)
        .with(DayOfWeek.of(group(date, 6, 1)));
    if (day.get(IsoFields.WEEK_BASED_YEAR) != year) throw new DateTimeException("No such week.");
    return day;
  }

  /** The seconds in a time of day or in a zone's offset. */
  private static double seconds(String text, boolean isOffset) {
    Matcher clock = matched(CLOCK, text);
    int minute = group(clock, 3, 0);
    int second = group(clock, 4, 0);
    int total = 3600 * group(clock, 1, 0) + 60 * minute + second;
    if (total >= 86400 || !isOffset && (minute > 59 || second > 59)) {
      throw new DateTimeException(text);
    }
    return total + Double.parseDouble("0." + Objects.requireNonNullElse(clock.group(5), "0"));
  }

  /** Whether a time is written as a date, as opposed to a number such as a game tick. */
  static boolean isDate(Object time) {
    return time instanceof String text && text.startsWith("-", 4);
  }
}
