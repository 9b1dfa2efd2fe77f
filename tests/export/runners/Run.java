import cbr.CaseBase;
import com.google.gson.*;
import java.nio.file.*;
import java.time.*;
import java.util.*;

/** Takes the steps of each suite in a file of vectors, and prints what the client gave for each. */
public class Run {
  record Step(
      String action,
      JsonObject saved,
      Map<String, Object> record,
      Map<String, Object> query,
      List<Object> among,
      Double explore,
      Double random,
      String id,
      Object solution,
      Double reward,
      Double propensity) {}

  record Suite(String model, List<Step> steps) {}

  private static final Map<String, Object> OWN_TYPES = Map.of(
      "day", ZonedDateTime.of(2025, 3, 31, 14, 0, 0, 0, ZoneId.of("Europe/Paris")),
      "player", 76561198000000002L,
      "share", 0.1f,
      "weekday", DayOfWeek.MONDAY,
      "place", new int[] {1, 2},
      "tags", Set.of("fog"),
      "bag", Map.of("fog", 2),
      "x", Float.NaN);

  private CaseBase base;
  private Double draw;

  private Object take(Suite suite, Step step) throws Exception {
    switch (step.action) {
      case "open" -> {
        String saved = step.saved != null ? step.saved.toString() : null;
        if (saved == null && base != null) saved = base.save();
        base = new CaseBase(Base64.getDecoder().decode(suite.model), saved, () -> draw);
      }
      case "learn" -> base.learn(step.id, step.record, step.solution, step.reward, step.propensity);
      case "encode" -> {
        return Map.of("row", base.encode(step.record));
      }
      case "encodeOwnTypes" -> {
        return Map.of("row", base.encode(OWN_TYPES));
      }
      case "ask" -> {
        draw = step.random;
        if (step.explore == null) return base.ask(step.query, step.among);
        return base.ask(step.query, step.among, step.explore);
      }
      default -> {
        return Map.of("saved", base.save(), "lines", base.jsonLines());
      }
    }
    return Map.of();
  }

  public static void main(String[] words) throws Exception {
    Gson gson = new GsonBuilder()
        .setObjectToNumberStrategy(ToNumberPolicy.LONG_OR_DOUBLE)
        .serializeNulls()
        .serializeSpecialFloatingPointValues()
        .create();
    List<List<Object>> all = new ArrayList<>();
    for (Suite suite : gson.fromJson(Files.readString(Path.of(words[0])), Suite[].class)) {
      Run run = new Run();
      List<Object> results = new ArrayList<>();
      for (Step step : suite.steps) {
        try {
          results.add(run.take(suite, step));
        } catch (IllegalArgumentException | IllegalStateException error) {
          results.add(Map.of("error", error.getMessage()));
        }
      }
      all.add(results);
    }
    System.out.write(gson.toJson(all).getBytes("UTF-8"));
    System.out.flush();
  }
}
