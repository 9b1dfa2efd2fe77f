// Encodes the inputs of a case base that `cbr export -o x.onnx` wrote, and decodes its choice.
// docs/clients.md is the manual. In Unity, JSON comes from com.unity.nuget.newtonsoft-json.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;
using static CbrValues;

public sealed class CbrEncoder
{
    const float LastBelowOne = 0.99999994f; // float32 would round a larger random number up to 1.
    public readonly JObject About;
    readonly List<CbrFeature> fields;
    readonly List<string> solutions;

    /// <summary>From the text of x.onnx.json.</summary>
    public CbrEncoder(string metadata)
    {
        About = Parse(metadata);
        if ((int?)About?["format"] != 1)
            throw new ArgumentException("This client reads cbr's format 1.");
        if (About["record"] == null)
            throw new ArgumentException("The metadata is from an older cbr. Export it again.");
        fields = About["features"].Concat(Listed("fields")).Select(x => new CbrFeature(x)).ToList();
        solutions = About["solutions"].Select(Label).ToList();
    }

    /// <summary>Unlike JObject.Parse, it leaves text that looks like a date as it is.</summary>
    public static JObject Parse(string json) => JsonConvert.DeserializeObject<JObject>(
        json, new JsonSerializerSettings { DateParseHandling = DateParseHandling.None });

    /// <summary>The input "query". Fields that the model does not read are passed over.</summary>
    public float[] Query(JObject record)
    {
        var row = Enumerable.Repeat(float.NaN, (int)About["columns"]).ToArray();
        foreach (var field in fields)
        {
            var value = ValueAt(record, field.Name);
            if (!IsMissing(value)) Read(field.Name, value, field.Columns).CopyTo(row, field.At);
        }
        var hasValues = record.Properties().Any(x => x.Value is JValue && !IsMissing(x.Value));
        if (hasValues && row.All(float.IsNaN))
        {
            var names = string.Join(", ", About["features"].Select(x => (string)x["name"]));
            throw new ArgumentException($"The query has none of the features {names}.");
        }
        return row;
    }

    /// <summary>The input "query" of a question that explores.</summary>
    /// <param name="explore">The chance of choosing by Thompson sampling, from 0 to 1.</param>
    /// <param name="random">A new uniform random number from 0 to 1.</param>
    public float[] Query(JObject record, double explore, double random)
    {
        NeedOptions();
        if (!(explore >= 0 && explore <= 1))
            throw new ArgumentException($"explore is {explore}, not a number from 0 to 1.");
        if (!(random >= 0 && random <= 1)) // Unity's Random.value can be 1.
            throw new ArgumentException($"random is {random}, not a number from 0 to 1.");
        var exploration = new[] { (float)explore, Math.Min((float)random, LastBelowOne) };
        return Query(record).Concat(exploration).ToArray();
    }

    /// <summary>The input "legal", for these options; or for null, for all.</summary>
    public float[] Legal(IEnumerable<JToken> among = null)
    {
        NeedOptions();
        var legal = Options(among).Select(option => option == null ? 0f : 1f).ToArray();
        if (among == null)
            foreach (var at in Listed("only_forced")) legal[(int)at] = 0.5f;
        return legal.Length > 0 ? legal : new float[1];
    }

    /// <summary>The option that the output "choice" means, or null for no advice.</summary>
    /// <param name="among">What Legal was given.</param>
    public JToken Solution(long choice, IEnumerable<JToken> among = null) =>
        choice < 0 ? null : Options(among)[(int)choice];

    /// <summary>The title of the rule that the output "rule" means, or null for none.</summary>
    public string Rule(long rule) => rule < 0 ? null : (string)About["rules"][(int)rule];

    JArray Listed(string key) => About[key] as JArray ?? new JArray();

    void NeedOptions()
    {
        var advice = (string)About["advice"];
        if (advice != "support" && advice != "reward")
            throw new ArgumentException(
                "This model cannot choose among options: its solution is no category.");
    }

    /// <summary>The option in each column, or null if illegal. Unknown ones come last.</summary>
    List<JToken> Options(IEnumerable<JToken> among)
    {
        if (among == null) return About["solutions"].ToList();
        if (among is JToken given && !(given is JArray))
            throw new ArgumentException($"among is {given}, not a list of options.");
        var labels = new List<string>(solutions);
        var options = new List<JToken>(new JToken[labels.Count]);
        foreach (var option in among)
        {
            var label = Read("An option", option, x => Label(ByField(x)));
            if (!labels.Contains(label))
            {
                labels.Add(label);
                options.Add(null);
            }
            options[labels.IndexOf(label)] = option;
        }
        return options;
    }

    /// <summary>A solution of several fields is a mapping, or a list in their order.</summary>
    JToken ByField(JToken value)
    {
        if (IsMissing(value)) throw new ArgumentException("which is no solution");
        if (!(About["record"]["solution"] is JArray listed)) return value;
        var names = listed.Values<string>().ToList();
        if (value is JArray items && items.Count == names.Count)
            return new JObject(names.Zip(items, (name, item) => new JProperty(name, item)));
        if (value is JObject named && named.Properties().All(x => names.Contains(x.Name)))
            return value;
        var listing = string.Join(", ", names);
        throw new ArgumentException($"not made of the solution's fields, {listing}");
    }

    /// <summary>The order of a mapping's keys and its nulls make no difference.</summary>
    string Label(JToken value)
    {
        if (IsMissing(value)) return "null";
        if (value is JArray) return $"[{string.Join(",", value.Select(Label))}]";
        if (value is JObject named)
        {
            var parts = named.Properties().Where(x => !IsMissing(x.Value))
                .Select(x => $"{Label(x.Name)}:{Label(x.Value)}");
            return "{" + string.Join(",", parts.OrderBy(x => x, StringComparer.Ordinal)) + "}";
        }
        var word = (bool)About["case_sensitive"]
            ? Strip(Spelling(value).Normalize(NormalizationForm.FormC))
            : Category(value);
        return JsonConvert.ToString(word);
    }
}

/// <summary>A feature, or a field that only rules read, and how its values become columns.</summary>
sealed class CbrFeature
{
    public readonly string Name;
    public readonly int At;
    readonly JToken about;
    readonly string type;
    readonly int width;
    readonly List<string> labels;

    public CbrFeature(JToken about)
    {
        this.about = about;
        Name = (string)about["name"];
        At = (int)about["at"];
        type = (string)about["type"];
        width = (int)about["width"];
        labels = about["categories"]?.Select(Label).ToList();
    }

    /// <summary>Text that two values share just when the engine takes them for one.</summary>
    string Label(JToken value)
    {
        if (type == "grid" && IsMissing(value)) return null; // An empty square.
        if (type == "boolean") return Boolean(value);
        if ((bool?)about["case_sensitive"] == true) return Spelling(value);
        return type == "text" || type == "grid" ? Normalised(value) : Category(value);
    }

    public float[] Columns(JToken value)
    {
        switch (type)
        {
            case "numeric": return new[] { Number(value) };
            case "date": return new[] { (float)Days(value) };
            case "position": return Position(value);
            case "tags": case "bag": return Counts(value);
            case "grid": return Grid(value);
            default: return new float[] { labels.IndexOf(Label(value)) };
        }
    }

    static float[] Position(JToken value)
    {
        if (value is JObject given)
        {
            var named = new JObject();
            foreach (var axis in given.Properties().Where(axis => !IsMissing(axis.Value)))
                named[Normalised(axis.Name)] = axis.Value;
            if (named["x"] != null && (named["y"] ?? named["z"]) != null)
                value = new JArray(named["x"], named["y"] ?? 0, named["z"] ?? 0);
        }
        if (!(value is JArray axes) || axes.Count < 2 || axes.Count > 3)
            throw new ArgumentException("not a position such as [x, y] or [x, y, z]");
        return axes.Select(Number).Concat(new[] { 0f }).Take(3).ToArray();
    }

    static float Count(JToken given)
    {
        if (IsMissing(given)) return float.NaN;
        var count = given.Type == JTokenType.Boolean ? ((bool)given ? 1 : 0) : Number(given);
        if (count < 0 || count > 1e15f)
            throw new ArgumentException("with a count that is not from 0 to 1e15");
        return count;
    }

    /// <summary>Each name's count, by its label. NaN is a count that is not known.</summary>
    Dictionary<string, float> Tally(JToken value)
    {
        if (type == "bag" && value is JObject named)
            return named.Properties().GroupBy(each => Label(each.Name))
                .ToDictionary(same => same.Key, same => same.Sum(each => Count(each.Value)));
        if (!(value is JArray names)) throw new ArgumentException("not a list");
        if (names.Any(name => IsMissing(name) || name is JContainer))
            throw new ArgumentException("not a list of names");
        return names.GroupBy(Label)
            .ToDictionary(same => same.Key, same => type == "bag" ? same.Count() : 1f);
    }

    /// <summary>The first column counts the names that have no column of their own.</summary>
    float[] Counts(JToken value)
    {
        var columns = new float[width];
        foreach (var count in Tally(value))
        {
            var column = labels.IndexOf(count.Key) + 1;
            if (column > 0 || !float.IsNaN(count.Value)) columns[column] += count.Value;
        }
        return columns;
    }

    static bool IsText(JToken cell) => cell.Type == JTokenType.String;

    static JToken Split(JToken cell) =>
        IsText(cell) ? JArray.FromObject(Letters((string)cell)) : cell;

    static int Size(JToken cell) => cell is JArray row ? row.Count : -1;

    /// <summary>A grid's cells, row by row. With "letters", a text is a row.</summary>
    List<JToken> Flattened(JToken value, out List<int> shape)
    {
        shape = new List<int>();
        var cells = new List<JToken> { value };
        var maySplit = (bool)about["letters"];
        while (cells.Count > 0)
        {
            var areLetters = shape.Count > 1 && cells.All(x => IsText(x) && Size(Split(x)) == 1);
            if (maySplit && !areLetters)
            {
                maySplit = !IsText(cells[0]);
                cells = cells.Select(Split).ToList();
            }
            var size = Size(cells[0]);
            if (cells.Any(cell => Size(cell) != size)) throw new ArgumentException("a ragged grid");
            if (size < 0) break;
            shape.Add(size);
            cells = cells.SelectMany(row => row.Children()).ToList();
        }
        if (shape.Count == 0 || cells.Count == 0) throw new ArgumentException("not a grid");
        return cells;
    }

    /// <summary>The index of the grid's shape, and then its cells, with NaN where unseen.</summary>
    float[] Grid(JToken value)
    {
        var cells = Flattened(value, out var shape).Select(Label).ToList();
        var unseen = about["unseen"].Values<string>().ToList();
        var columns = Enumerable.Repeat(float.NaN, width).ToArray();
        columns[0] = about["shapes"].ToList().FindIndex(x => x.Values<int>().SequenceEqual(shape));
        for (var at = 0; columns[0] >= 0 && at < cells.Count; at++)
            if (!unseen.Contains(cells[at])) columns[at + 1] = labels.IndexOf(cells[at]);
        return columns;
    }
}

/// <summary>Reads single values as the engine does in cbr/core/values.py.</summary>
static class CbrValues
{
    const string NotADate = "not a date such as 2025-03-31";
    static readonly CultureInfo Plain = CultureInfo.InvariantCulture;
    static readonly DateTime Epoch = new DateTime(1970, 1, 1);
    static readonly char[] Spaces = Enumerable.Range(0, 0x3001).Select(code => (char)code)
        .Where(letter => char.IsWhiteSpace(letter) || letter >= 0x1c && letter <= 0x1f).ToArray();
    static readonly Regex NumberText = Whole(@"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?");
    static readonly Regex Date =
        Whole(@"(\d{4})(-?)(?:(\d\d)\2(\d\d)|W(\d\d)(?:\2(\d))?)(?:[\s\S](.+))?");
    static readonly Regex Zoned =
        Whole(@"([\d:]+ ?|[\d:]+[.,](?:\d{6,} |\d+))(?:Z|([+-])(.+))");
    static readonly Regex Clock =
        Whole(@"(\d\d)(?:(:?)(\d\d)(?:\2(\d\d))?)?(?:[.,](\d{1,6})\d*)?");

    static Regex Whole(string pattern) => new Regex($"^{pattern}$", RegexOptions.ECMAScript);

    public static bool IsMissing(JToken value) =>
        value == null
        || value is JValue scalar && scalar.Value == null
        || value.Type == JTokenType.Float && double.IsNaN((double)value);

    /// <summary>Calls the reader, and names the field in any error.</summary>
    public static T Read<T>(string name, JToken value, Func<JToken, T> reader)
    {
        try
        {
            return reader(value);
        }
        catch (ArgumentException error)
        {
            var shown = value?.ToString(Formatting.None) ?? "null";
            throw new ArgumentException($"{name} is {shown}, {error.Message}.", error);
        }
    }

    /// <summary>The value at a path such as "me.hp". A flat field comes first.</summary>
    public static JToken ValueAt(JToken holder, string path)
    {
        var found = Part(holder, path);
        var dot = path.IndexOf('.');
        for (; IsMissing(found) && holder != null && dot > 0; dot = path.IndexOf('.', dot + 1))
            found = ValueAt(Part(holder, path.Substring(0, dot)), path.Substring(dot + 1));
        return found;
    }

    static JToken Part(JToken holder, string name) =>
        holder is JArray && int.TryParse(name, NumberStyles.None, Plain, out var at)
            ? holder.ElementAtOrDefault(at)
            : (holder as JObject)?[name];

    /// <summary>Python's strip, whose spaces are not quite those of Trim.</summary>
    public static string Strip(string text) => text.Trim(Spaces);

    /// <summary>Text as Unicode code points, of which some take two chars.</summary>
    public static string[] Letters(string text) =>
        Regex.Matches(text, @"[\ud800-\udbff][\udc00-\udfff]|[\s\S]")
            .Cast<Match>().Select(match => match.Value).ToArray();

    /// <summary>A scalar as exact text, the same for 7, 7.0 and "7".</summary>
    public static string Spelling(JToken value)
    {
        if (IsMissing(value) || value is JContainer)
            throw new ArgumentException("not a single value");
        switch (value.Type)
        {
            case JTokenType.Boolean: return (bool)value ? "true" : "false";
            case JTokenType.Float: return Spelling(Real(value));
            case JTokenType.Date: return value.ToString(Formatting.None).Trim('"');
            default: return Convert.ToString(((JValue)value).Value, Plain);
        }
    }

    /// <summary>A float goes by its digits, so that 0.1f stays 0.1.</summary>
    static double Real(JToken value) => ((JValue)value).Value is float single
        ? double.Parse(single.ToString("R", Plain), Plain)
        : (double)value;

    /// <summary>Every digit of a whole number. Mono's own formats stop after 17.</summary>
    static string Digits(double whole)
    {
        int doublings = 0;
        for (; Math.Abs(whole) >= long.MaxValue; doublings++) whole /= 2;
        var digits = Math.Abs((long)whole).ToString(Plain).Select(digit => digit - '0').ToList();
        for (; doublings > 0; doublings--)
        {
            var carries = digits.Select(digit => digit / 5).Append(0);
            digits = digits.Prepend(0).Zip(carries, (digit, carry) => digit * 2 % 10 + carry).ToList();
        }
        return (whole < 0 ? "-" : "") + string.Concat(digits).TrimStart('0').PadLeft(1, '0');
    }

    /// <summary>As Python writes it: with the fewest digits that give the number back.</summary>
    static string Spelling(double real)
    {
        if (double.IsInfinity(real)) throw new ArgumentException("not a finite number");
        if (real == Math.Floor(real)) return Digits(real);
        var shortest = Enumerable.Range(1, 17).Select(digits => real.ToString($"G{digits}", Plain));
        return shortest.First(text => double.Parse(text, Plain) == real).Replace('E', 'e');
    }

    /// <summary>A scalar without its letter case, outer spaces and Unicode form.</summary>
    public static string Normalised(JToken value)
    {
        var text = Spelling(value);
        if (text.All(letter => letter < 128)) return Strip(text).ToLowerInvariant();
        return Strip(Composed(string.Concat(Letters(Composed(text)).Select(Folded))));
    }

    static string Composed(string text) => text.Normalize(NormalizationForm.FormKC);

    /// <summary>Unicode's case folding. .NET lacks the foldings listed here.</summary>
    static string Folded(string letter) =>
        letter.Normalize(NormalizationForm.FormD).ToLowerInvariant()
            .Replace("\u00df", "ss").Replace("\u1e9e", "ss") // Sharp s, small and capital.
            .Replace('\u03c2', '\u03c3') // Final sigma.
            .Replace('\u0345', '\u03b9'); // Iota under a letter.

    /// <summary>A normalised scalar, in which "yes" is true and "no" is false.</summary>
    public static string Category(JToken value)
    {
        var text = Normalised(value);
        return text == "yes" ? "true" : text == "no" ? "false" : text;
    }

    public static string Boolean(JToken value)
    {
        switch (Category(value))
        {
            case "true": case "1": return "true";
            case "false": case "0": return "false";
            default: throw new ArgumentException("not true or false");
        }
    }

    public static float Number(JToken value)
    {
        if (IsMissing(value) || value is JContainer) throw new ArgumentException("not a number");
        var result = value.Type == JTokenType.Float ? (double)value : Parsed(Spelling(value));
        if (float.IsInfinity((float)result))
            throw new ArgumentException("not a number that float32 holds");
        return (float)result;
    }

    /// <summary>Python reads the digits of any script, and underscores between digits.</summary>
    static double Parsed(string given)
    {
        var text = Regex.Replace(
            Strip(given), @"\d", digit => char.GetNumericValue(digit.Value[0]).ToString(Plain));
        text = Regex.Replace(text, @"(\d)_(?=\d)", "$1");
        if (!NumberText.IsMatch(text)) throw new ArgumentException("not a number");
        var fits = double.TryParse(text, NumberStyles.Float, Plain, out var result);
        return fits ? result : double.PositiveInfinity;
    }

    /// <summary>An ISO 8601 date as days since 1970, in UTC unless it is zoned.</summary>
    public static double Days(JToken value)
    {
        var isText = value.Type == JTokenType.String || value.Type == JTokenType.Date;
        var date = Date.Match(isText ? Strip(Spelling(value)) : "");
        if (!date.Success) throw new ArgumentException(NotADate);
        var time = date.Groups[7].Success ? date.Groups[7].Value : "00";
        var zoned = Zoned.Match(time);
        var sign = zoned.Groups[2].Value;
        var east = sign == "" ? 0 : Seconds(zoned.Groups[3].Value, isOffset: true);
        var clock = Seconds(zoned.Success ? zoned.Groups[1].Value.Trim() : time, isOffset: false);
        return (Day(date) - Epoch).TotalDays + (clock - (sign == "-" ? -east : east)) / 86400;
    }

    static int Group(Match match, int group, int otherwise = 0) =>
        match.Groups[group].Success ? int.Parse(match.Groups[group].Value, Plain) : otherwise;

    static DateTime Day(Match date)
    {
        var year = Group(date, 1);
        try
        {
            if (!date.Groups[5].Success) return new DateTime(year, Group(date, 3), Group(date, 4));
            // A year's first ISO week is the one with 4 January.
            var fourth = new DateTime(year, 1, 4);
            var monday = fourth.AddDays(7 * (Group(date, 5) - 1) - ((int)fourth.DayOfWeek + 6) % 7);
            var day = Group(date, 6, 1);
            if (monday.AddDays(3).Year == year && day >= 1 && day <= 7)
                return monday.AddDays(day - 1);
        }
        catch (ArgumentOutOfRangeException error)
        {
            throw new ArgumentException(NotADate, error);
        }
        throw new ArgumentException(NotADate);
    }

    /// <summary>The seconds in a time of day or in a zone's offset.</summary>
    static double Seconds(string text, bool isOffset)
    {
        var clock = Clock.Match(text);
        var minute = Group(clock, 3);
        var second = Group(clock, 4);
        var total = 3600 * Group(clock, 1) + 60 * minute + second;
        if (!clock.Success || total >= 86400 || !isOffset && (minute > 59 || second > 59))
            throw new ArgumentException(NotADate);
        return total + double.Parse($"0.{clock.Groups[5].Value}0", Plain);
    }
}
